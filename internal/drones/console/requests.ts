import type { ApiError } from '../../console/index.ts';

/** Thrown from a dialog's `act`, it is shown there, and the form stays as it was filled in. */
export const refusal = (message: string, field?: string) => Object.assign(new Error(message), { status: 409, field });

/** Whether a request that failed may have reached its service, which can still carry it out. */
export const isInDoubt = ({ status, message }: ApiError): boolean =>
  status === 0 || status === 502 || status === 504 || /may (have taken|still take) effect/.test(message);

/** Says so in an operator's words if a change that failed may still take effect. */
export const orInDoubt = <Answer>(what: string, sent: Promise<Answer>): Promise<Answer> =>
  sent.catch((error: ApiError) => {
    if (isInDoubt(error)) error.message = `no answer came in time, but ${what} may still take effect`;
    throw error;
  });
