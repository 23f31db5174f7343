import {
  type ApiError,
  Banner,
  type ComponentChildren,
  DialogButton,
  type IconName,
  type Submission,
  useRef,
  type Values,
} from '../../../console/index.ts';
import type { Impact } from '../../services/drone/scheduling/impact.ts';
import { expireDrones } from '../fleet-data.ts';
import { refusal } from '../requests.ts';
import { ImpactReport, refuseIfWorse } from './impact.tsx';

/** A change that has had a dry run. */
export interface Preview {
  summary: ComponentChildren;
  impact: Impact;
  /** Sends the very same change again. */
  send(dryRun: boolean): Promise<Impact>;
}

interface PreviewedProps {
  label: string;
  icon: IconName;
  title: string;
  confirm: string;
  /** Announces the change once it is made. */
  done: string;
  preview(values: Values, submission: Submission): Promise<Preview>;
  children: ComponentChildren;
}

/** A dialog that shows a dry run first, and then makes that change and no other. */
export function PreviewedChange({ preview, confirm, done, children, ...button }: PreviewedProps) {
  const shown = useRef<Preview | undefined>(undefined);
  const fields = useRef<HTMLDivElement>(null);

  async function review(values: Values, submission: Submission) {
    shown.current = await preview(values, submission);
    const { impact, summary } = shown.current;
    return (
      <Banner tone={impact.failed.length > 0 || impact.flights ? 'warn' : 'info'}>
        <strong>Nothing has changed yet.</strong>
        {summary}
        <ImpactReport of={impact} tense="preview" />
      </Banner>
    );
  }

  async function act() {
    const { impact, send } = shown.current as Preview;
    try {
      refuseIfWorse(impact, await send(true));
      return <ImpactReport of={await send(false)}>{done}</ImpactReport>;
    } catch (error) {
      // The preview no longer holds, and a dialog discards its review when its form has input.
      fields.current?.dispatchEvent(new Event('input', { bubbles: true }));
      const isOutdated = (error as ApiError).status === 412;
      throw isOutdated
        ? refusal('nothing was changed, as someone else has changed the fleet since the preview')
        : error;
    } finally {
      expireDrones();
    }
  }

  return (
    <DialogButton {...button} confirm="Preview" review={review} confirmReviewed={confirm} act={act}>
      <div class="stack" ref={fields}>
        {children}
      </div>
    </DialogButton>
  );
}
