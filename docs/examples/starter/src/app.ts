import { defineApp } from 'quadrille';
import { greeter } from './greeter.ts';
import { findMember, members, signUp } from './members.ts';

export default defineApp({
  name: 'starter',
  services: [members, greeter],
  routes: {
    'POST /members': signUp,
    'GET /members/{memberId}': findMember,
  },
});
