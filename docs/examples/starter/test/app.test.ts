import assert from 'node:assert/strict';
import { test } from 'node:test';
import { simulate } from 'quadrille/testing';
import app from '../src/app.ts';
import { findMember, members, signUp } from '../src/members.ts';

test('a new member is greeted by name', async () => {
  const system = await simulate(app);

  const { memberId } = await system.call(members, signUp, { name: 'Ada' });
  await system.settle();

  const member = await system.call(members, findMember, { memberId });
  assert.match(member?.greeting ?? '', /Ada/);
});
