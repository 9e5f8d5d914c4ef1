# From the repository's root:
#   docker build -f docker/Dockerfile -t cachetail .
#   docker run -p 7480:7480 -v "$PWD/conf:/etc/cachetail:ro" cachetail
# Mount the folder that holds config.yaml: a mounted file does not follow an editor that renames.
# A published port needs `http.listen: 0.0.0.0:7480` in the config, and so a token or `auth: none`.
FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
# `prepare` would compile sources that are not here yet; copying them later keeps this layer cached.
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-slim
ENV NODE_ENV=production
WORKDIR /app
COPY package.json LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY lua lua
COPY page page
COPY config config
# The image's `node` user, by number so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
EXPOSE 7480 7406
# With another port in http.listen, or with http.tls, set HEALTH_URL to match.
ENV HEALTH_URL=http://127.0.0.1:7480/healthz
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["node", "-e", "fetch(process.env.HEALTH_URL).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["run", "-c", "/etc/cachetail/config.yaml"]
