//! A URL and its bearer, the webhook's or the upstream's, and their facts.

use std::net::SocketAddr;

use url::Url;

use super::Webhook;
use super::facts::{Fact, Place};
use super::names::{BEARER, URL};
use super::server::address;
use super::settings::Reader;

pub fn read(reader: &mut Reader) -> Option<Webhook> {
    let (url, bearer) = read_address(reader, URL, BEARER)?;
    Some(Webhook {
        url: url.as_str().into(),
        bearer: bearer.map(Into::into),
    })
}

/// The URL is given in its parsed form, so that what was judged is what is called.
pub fn read_address(
    reader: &mut Reader,
    url_name: &'static str,
    bearer_name: &'static str,
) -> Option<(Url, Option<String>)> {
    let (text, bearer) = (reader.secret(url_name), reader.secret(bearer_name));
    reader.facts.flag(
        Fact::AnswererBearerSet,
        &Place::setting(bearer_name),
        reader.has(bearer_name),
    );
    if let Some(bearer) = &bearer {
        reader
            .facts
            .text(Fact::WebhookBearer, &Place::setting(bearer_name), bearer);
        reader.tripwire.push(bearer.clone());
    }
    let text = text?;
    // The parser drops tabs and line breaks silently, and a fragment is never sent.
    let whole = |url: &Url| {
        url.has_host() && url.fragment().is_none() && !text.contains(char::is_whitespace)
    };
    let Some(url) = Url::parse(&text).ok().filter(whole) else {
        reader.malformed(url_name);
        return None;
    };
    let (place, host) = (Place::setting(url_name), url.host_str().unwrap_or_default());
    reader.facts.text(Fact::WebhookScheme, &place, url.scheme());
    reader.facts.text(Fact::WebhookHost, &place, host);
    reader.facts.flag(
        Fact::WebhookLoopback,
        &place,
        address(host).is_some_and(|host| host.is_loopback()),
    );
    reader.facts.flag(
        Fact::WebhookLoops,
        &place,
        points_at(&text, reader.listener),
    );
    reader.facts.flag(
        Fact::WebhookHasLogin,
        &place,
        !url.username().is_empty() || url.password().is_some(),
    );
    if url.scheme() == "https" {
        reader.facts.flag(
            Fact::WebhookVerifiable,
            &place,
            (reader.env.has_tls_roots)(),
        );
    }
    if url.as_str() != text {
        reader.tripwire.push(url.to_string());
    }
    reader.tripwire.push(text);
    Some((url, bearer))
}

/// Whether a URL leads back to this server, as far as can be told without looking a name up.
pub fn points_at(url: &str, listener: Option<SocketAddr>) -> bool {
    let (Ok(url), Some(listener)) = (Url::parse(url), listener) else {
        return false;
    };
    let Some(host) = url.host_str().and_then(address) else {
        return false;
    };
    let own = listener.ip();
    let same_host = host == own
        || own.is_unspecified() && host.is_loopback()
        || host.is_unspecified() && own.is_loopback();
    same_host && url.port_or_known_default() == Some(listener.port())
}
