# From the repository's root:
#   docker build -f docker/Dockerfile -t cachetail .
#   docker run -p 7480:7480 -v "$PWD/shop.yaml:/etc/cachetail/config.yaml:ro" cachetail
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
# The image's `node` user, by number so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
EXPOSE 7480
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["run", "-c", "/etc/cachetail/config.yaml"]
