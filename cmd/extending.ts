import { program } from './program.ts';

program.commandsGroup('Extending:');
