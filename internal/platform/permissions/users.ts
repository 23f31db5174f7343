import { UserError } from '../../runtime/api/errors.ts';
import type { Permissions } from './grants.ts';

export interface User {
  user: string;
  permissions: Permissions;
}

/** nats-server looks a `$NAME` up in its configuration, and then in its environment. */
export const passwordVariable = (user: string): string =>
  `NATS_PASSWORD_${user.toUpperCase().replace(/[^A-Z0-9]/g, '_')}`;

/** A `users` list, to include in an `authorization` block or an account. It holds no secret. */
export function usersConfig(users: User[]): string[] {
  const owners = new Map<string, string>();
  for (const { user } of users) {
    const other = owners.get(passwordVariable(user));
    if (other) throw new UserError(`${other} and ${user} would share ${passwordVariable(user)}. Use --json instead.`);
    owners.set(passwordVariable(user), user);
  }
  return ['# Made by "quadrille permissions".', 'users = [', ...users.flatMap(entry), ']'];
}

const entry = ({ user, permissions }: User): string[] => [
  '  {',
  `    user: ${JSON.stringify(user)}`,
  `    password: $${passwordVariable(user)}`,
  '    permissions: {',
  ...Object.entries<string[]>({ ...permissions }).flatMap(([action, subjects]) => [
    `      ${action}: [`,
    ...subjects.map((subject) => `        ${JSON.stringify(subject)}`),
    '      ]',
  ]),
  '    }',
  '  }',
];
