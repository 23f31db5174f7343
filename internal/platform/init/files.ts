// The files of a new project, other than its package.json.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../runtime/api/errors.ts';
import { PACKAGE_FOLDER } from './own-package.ts';

const EXAMPLES = ['starter', 'shop'];

const TSCONFIG = `{
  "compilerOptions": {
    "module": "nodenext",
    "strict": true,
    "noEmit": true,
    "allowImportingTsExtensions": true,
    "verbatimModuleSyntax": true,
    "skipLibCheck": true,
    "types": ["node"]
  }
}
`;

/** Each file's text, by its path in the project. */
export function filesOf(example: string, name: string): Map<string, string> {
  if (!EXAMPLES.includes(example)) {
    throw new UserError(`--example must be ${EXAMPLES.join(' or ')}, not ${JSON.stringify(example)}.`);
  }
  const folder = join(PACKAGE_FOLDER, 'docs/examples', example);
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  const files = new Map([['tsconfig.json', TSCONFIG]]);
  for (const path of paths.filter((path) => statSync(join(folder, path)).isFile()).sort()) {
    const text = readFileSync(join(folder, path), 'utf8');
    files.set(path, text.replace(`name: '${example}',`, `name: '${name}',`).replace(`# ${example}\n`, `# ${name}\n`));
  }
  return files;
}

/** The nearest thing to a folder's name that can name both an application and an npm package. */
export function nameFrom(folderName: string, defaultApp: string): string {
  const words =
    folderName
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  const name = words.join('-');
  // npm installs no package under one of the same name, and a data folder knows its application only by name.
  const isUsable = /^[a-z]/.test(name) && name !== 'quadrille' && name !== defaultApp;
  return (isUsable ? name : `app-${name}`).slice(0, 40).replace(/-$/, '');
}
