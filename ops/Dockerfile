# From the top of the repository: docker build -f ops/Dockerfile -t quadrille .

FROM node:20-bookworm AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts && npm rebuild better-sqlite3 --ignore-scripts=false
COPY tsconfig.json ./
COPY cmd cmd
COPY internal internal
COPY streams streams
RUN npm run build && npm prune --omit=dev --ignore-scripts
# SQLite's sources and object files, source maps and type declarations play no part at run time.
RUN find node_modules/better-sqlite3/build node_modules/better-sqlite3/deps -type f ! -name better_sqlite3.node -delete \
 && find node_modules -type f \( -name '*.map' -o -name '*.ts' -o -name '*.mts' -o -name '*.cts' \) -delete

FROM node:20-bookworm-slim
# For `up`, which runs the whole system in one container.
COPY --from=nats:2.15.1-alpine /usr/local/bin/nats-server /usr/local/bin/
# Installed as a package, so that a module copied into /app can import "quadrille".
WORKDIR /app
COPY --from=build /build/package.json node_modules/quadrille/
COPY --from=build /build/node_modules node_modules/quadrille/node_modules
COPY --from=build /build/dist node_modules/quadrille/dist
# A new Docker volume takes its owner from the folder that it is mounted on.
RUN ln -s /app/node_modules/quadrille/dist/cmd/quadrille.js /usr/local/bin/quadrille \
 && install -d -m 700 -o 1000 -g 1000 /data /backups
ENV NODE_ENV=production MALLOC_ARENA_MAX=1 QUADRILLE_DATA=/data QUADRILLE_HOST=0.0.0.0
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["quadrille"]
CMD ["up"]
