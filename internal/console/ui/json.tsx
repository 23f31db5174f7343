const TOKEN = /("(?:[^"\\]|\\.)*":?)/;
const LONGEST_COLOURED = 50_000;

/** JSON with its keys and strings coloured. Every piece is a text node. */
export function Json({ text }: { text: string }) {
  const pieces = text.length > LONGEST_COLOURED ? [text] : text.split(TOKEN);
  return (
    <pre class="code">
      {pieces.map((piece, i) => (i % 2 ? <span class={piece.endsWith(':') ? 'key' : 'string'}>{piece}</span> : piece))}
    </pre>
  );
}
