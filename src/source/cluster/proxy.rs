//! Which proxy leads to an API server, by the rules of Go's `net/http`, which are kubectl's.
//!
//! kube's own differ: it sends loopback through a proxy, refuses an empty entry in `NO_PROXY`, and
//! lets that variable overrule `proxy-url`.
//!
//! The first rule that applies decides:
//!
//! 1. The cluster's `proxy-url` is used, whatever the environment says.
//! 2. `localhost` and loopback addresses are reached directly.
//! 3. So is a server for which `NO_PROXY` has `*`, its name, a domain above it, its address or its network.
//! 4. `HTTPS_PROXY` is used, or `HTTP_PROXY` for an `http://` server.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use http::Uri;
use ipnet::IpNet;

/// `variable` reads the environment. No message repeats a proxy's URL, which may hold a password.
pub fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> anyhow::Result<Option<Uri>> {
    let either_case =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|it| !it.is_empty());
    if let Some(url) = proxy_url.filter(|it| !it.is_empty()) {
        return parse(url).context("proxy-url").map(Some);
    }
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let (host, port) =
        (bare(server.host().unwrap_or_default()).to_lowercase(), server.port_u16().unwrap_or(usual_port));
    let is_exempt = host == "localhost"
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
        || either_case("NO_PROXY")
            .is_some_and(|list| list.to_lowercase().split(',').any(|it| covers(it.trim(), &host, port)));
    either_case(name).filter(|_| !is_exempt).map(|url| parse(&url).context(name)).transpose()
}

fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

/// Whether an entry of `NO_PROXY` applies.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let address: Option<IpAddr> = host.parse().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|it| network.contains(&it));
    }
    let name =
        bare(entry.strip_suffix(&format!(":{port}")).filter(|_| entry.parse::<IpAddr>().is_err()).unwrap_or(entry));
    match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        _ if entry == "*" => true,
        (Some(address), _) => name.parse() == Ok(address),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

fn parse(url: &str) -> anyhow::Result<Uri> {
    let uri = crate::transport::with_scheme(url).context("it is not a URL such as http://proxy:3128")?;
    let (scheme, authority) = (uri.scheme_str().unwrap_or_default(), uri.authority().map_or("", |it| it.as_str()));
    let is_socks = matches!(scheme, "socks5" | "socks5h");
    ensure!(is_socks || matches!(scheme, "http" | "https"), "its scheme must be http, https or socks5");
    ensure!(!is_socks || !authority.contains('@'), "a SOCKS proxy that asks for a password is not supported");
    Ok(if is_socks && uri.port().is_none() { format!("{scheme}://{authority}:1080").parse()? } else { uri })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, proxy_url: Option<&str>, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        Some(choose(&server.parse().unwrap(), proxy_url, variable).unwrap()?.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, no_proxy, is_direct) in [
            ("api.corp.test", "", false),
            ("api.corp.test", "other.test,,", false),
            ("api.corp.test", " other.test , CORP.test ,", true),
            ("api.corp.test", "*", true),
            ("api.corp.test", "*.corp.test", true),
            ("api.corp.test", "rp.test", false),
            ("corp.test", ".corp.test", false),
            ("api.corp.test", "corp.test:443", true),
            ("api.corp.test:6443", "corp.test:443", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "2.3,11.0.0.0/8,not a host", false),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("[fd00::1]:6443", "fd00::/8", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("[fd00::443]", "fd00:0::443", true),
            ("[::1]:6443", "", true),
            ("127.0.0.2", "", true),
            ("localhost", "", true),
        ] {
            let proxy =
                chosen(&format!("https://{server}"), None, &[("HTTPS_PROXY", "proxy:3128"), ("no_proxy", no_proxy)]);
            assert_eq!(proxy.as_deref(), (!is_direct).then_some("http://proxy:3128/"), "{server} with {no_proxy}");
        }
    }

    #[test]
    fn the_servers_scheme_picks_the_variable() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "secure"), ("HTTP_PROXY", "plain")];
        let proxies = ["https://api", "http://api"].map(|server| chosen(server, None, &variables).unwrap());
        assert_eq!(proxies, ["http://secure/", "http://plain/"]);
    }

    #[test]
    fn socks_has_its_own_default_port() {
        assert_eq!(chosen("https://api", Some("socks5://bastion"), &[]).unwrap(), "socks5://bastion:1080/");
    }
}
