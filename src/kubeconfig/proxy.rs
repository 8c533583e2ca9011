//! Chooses the proxy to an API server by kubectl's rules, which are those of Go's `httpproxy`.

use std::net::IpAddr;

use anyhow::{Context, Result};
use axum::http::Uri;
use ipnet::IpNet;

/// The kubeconfig's `proxy-url` always holds. The environment's proxy holds unless the server is on loopback or in
/// `NO_PROXY`.
pub(super) fn choose(
    server: &Uri,
    proxy_url: Option<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    if let Some(url) = proxy_url.filter(|url| !url.is_empty()) {
        return parse(&url, "the kubeconfig's proxy-url").map(Some);
    }
    let either_case = |name: &str| {
        [name, &name.to_lowercase()].into_iter().find_map(|name| variable(name).filter(|value| !value.is_empty()))
    };
    let (name, default_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(default_port);
    let exemptions = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_direct = host == "localhost"
        || address(&host).is_some_and(|address| address.is_loopback())
        || exemptions.split(',').any(|entry| exempts(entry.trim(), &host, port));
    either_case(name).filter(|_| !is_direct).map(|url| parse(&url, name)).transpose()
}

/// The error does not quote the URL, which may hold a password.
fn parse(url: &str, source: &str) -> Result<Uri> {
    let parsed = if url.contains("://") { url.parse::<Uri>() } else { format!("http://{url}").parse() };
    let supported = parsed.ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")));
    supported.with_context(|| format!("{source} is not an http://, https:// or socks5:// URL"))
}

fn address(text: &str) -> Option<IpAddr> {
    text.parse::<IpAddr>().ok().map(|address| address.to_canonical())
}

/// Whether one entry of `NO_PROXY` covers a server. An entry that makes no sense covers none.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| address(entry).is_none()) {
        Some((name, only)) if only.is_empty() || only == port.to_string() => name.trim_matches(['[', ']']),
        Some(_) => return false,
        None => entry,
    };
    match (address(host), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        (Some(host), _) => address(name) == Some(host),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Result<Option<Uri>> {
        let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
        choose(&server.parse().unwrap(), None, variable)
    }

    #[test]
    fn no_proxy_covers_names_domains_addresses_and_networks() {
        for (server, covering, not_covering) in [
            (
                "https://api.eu.example.com",
                &["*", "a,*", "example.com", ".example.com", "*.example.com", ", EXAMPLE.com:443 ,"][..],
                &["", ",", "ample.com", ".api.eu.example.com", "example.com:6443", "a b/c"][..],
            ),
            ("https://192.0.2.7:6443", &["192.0.2.7", "192.0.2.7:6443", "192.0.2.0/24"], &["2.7", "192.0.2.7:443"]),
            ("https://[2001:db8::1]", &["2001:db8::1", "[2001:db8::1]:443", "2001:db8::/32"], &["2001:db8::2"]),
            ("https://localhost:6443", &[""], &[]),
            ("https://[::1]:6443", &[""], &[]),
        ] {
            for no_proxy in covering.iter().chain(not_covering) {
                let proxy = chosen(server, &[("HTTPS_PROXY", "proxy:3128"), ("no_proxy", no_proxy)]).unwrap();
                assert_eq!(proxy.is_none(), covering.contains(no_proxy), "{server} with {no_proxy:?}");
            }
        }
    }

    #[test]
    fn the_servers_scheme_picks_the_variable() {
        let both = [("HTTPS_PROXY", ""), ("https_proxy", "socks5://secure"), ("HTTP_PROXY", "plain:3128")];
        assert_eq!(chosen("https://api", &both).unwrap().unwrap(), "socks5://secure");
        assert_eq!(chosen("http://api", &both).unwrap().unwrap(), "http://plain:3128");
    }

    #[test]
    fn a_bad_url_is_named_without_its_password() {
        let error = chosen("https://api", &[("HTTPS_PROXY", "ftp://ada:hunter2@proxy")]).unwrap_err();
        assert_eq!(format!("{error:#}"), "HTTPS_PROXY is not an http://, https:// or socks5:// URL");
    }
}
