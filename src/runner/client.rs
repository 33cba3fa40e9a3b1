//! The HTTP client of the webhook, the upstream and the command line: it talks to the address it
//! was given, once.

/// The system's roots are loaded only for an `https` address, so plain `http` works on a machine
/// that has none.
pub fn http_client(url: &str) -> reqwest::ClientBuilder {
    // A second call finds the provider installed.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("semula/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate();
    // Its default cuts off a peer that is 30 s late in reading. Each caller has its own deadline.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    if url::Url::parse(url).is_ok_and(|url| url.scheme() == "https") {
        builder
    } else {
        builder.tls_certs_only([])
    }
}
