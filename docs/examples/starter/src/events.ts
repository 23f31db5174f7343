// The events are all that the services know of each other.
import { defineEvent, z } from 'quadrille';

export const SignedUp = defineEvent({
  type: 'member.signed-up',
  summary: 'Someone has become a member.',
  key: 'memberId',
  data: z.object({ memberId: z.string(), name: z.string() }),
});

export const Greeted = defineEvent({
  type: 'member.greeted',
  summary: 'A new member has a greeting.',
  key: 'memberId',
  data: z.object({ memberId: z.string(), greeting: z.string() }),
});
