/** Something that `quadrille check` reports about one handler. */
export interface Finding {
  rule: string;
  service: string;
  trigger: string;
  message: string;
  /** Absent for a problem, which fails the check. A service with a `fatal` one is not started either. */
  severity?: 'warning' | 'fatal' | undefined;
}

export const lineOf = ({ rule, service, trigger, message }: Finding): string =>
  `${rule}: ${service} on ${trigger}: ${message}`;
