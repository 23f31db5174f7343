// Run by the build: gathers the licences of the libraries that esbuild has bundled into the console.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';

const [metafile, destination] = process.argv.slice(2);
const read = (path) => readFileSync(path, 'utf8');
const bundled = Object.keys(JSON.parse(read(metafile)).inputs);
const folders = new Set(bundled.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));

const notices = [];
for (const folder of folders) {
  const { name, version, dependencies = {} } = JSON.parse(read(`${folder}/package.json`));
  // A library may come with its own dependencies already bundled in.
  for (const inner of Object.keys(dependencies)) folders.add(folder.slice(0, -name.length) + inner);
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} has no licence file`);
  notices.push(`== ${name} ${version} ==\n\n${read(`${folder}/${licence}`).trim()}\n`);
}
writeFileSync(destination, ['The console includes these libraries.\n', ...notices.sort()].join('\n'));
rmSync(metafile);
