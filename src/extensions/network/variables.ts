// The variables through which the usual tools learn of a proxy and of trusted certificates.

export const PROXY_VARIABLES: readonly string[] = [
  ...['http_proxy', 'https_proxy', 'all_proxy'].flatMap((name) => [name, name.toUpperCase()]),
  // These beat a proxy in the tool's own settings file, which commands could not reach.
  'npm_config_proxy',
  'npm_config_https_proxy',
  'YARN_HTTP_PROXY',
  'YARN_HTTPS_PROXY',
  'PIP_PROXY',
  'CARGO_HTTP_PROXY',
];

export const NO_PROXY_VARIABLES: readonly string[] = ['no_proxy', 'NO_PROXY', 'npm_config_noproxy'];

/** Each names a file that replaces the tool's own list of roots. */
export const BUNDLE_VARIABLES: readonly string[] = [
  'SSL_CERT_FILE',
  'CURL_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'REQUESTS_CA_BUNDLE',
  'PIP_CERT',
  'CARGO_HTTP_CAINFO',
  'AWS_CA_BUNDLE',
  'DENO_CERT',
];
