//! The parameters of a libpq URL that the driver does not know, or knows by another name.

/// The parameter as the driver takes it, or `None` if it changes nothing here. One that asks for a
/// protection which we lack is refused, since ignoring it would connect with less.
pub(super) fn for_driver(name: &str, value: &str) -> Result<Option<String>, String> {
    let (name, value) = match (name, value) {
        ("keepalives_count", _) => ("keepalives_retries", value),
        ("target_session_attrs", "primary") => (name, "read-write"),
        ("target_session_attrs", "standby") => (name, "read-only"),
        ("target_session_attrs", "prefer-standby") => (name, "any"),
        // Text is always UTF-8, no Kerberos ticket is ever sought, and TLS never compresses.
        ("gssencmode", "disable" | "prefer")
        | ("sslcertmode", "allow")
        | ("min_protocol_version", "3.0")
        | (
            "client_encoding"
            | "fallback_application_name"
            | "gssdelegation"
            | "gsslib"
            | "krbsrvname"
            | "max_protocol_version"
            | "sslcompression",
            _,
        ) => return Ok(None),
        (
            "gssencmode"
            | "min_protocol_version"
            | "passfile"
            | "require_auth"
            | "requirepeer"
            | "service"
            | "sslcertmode"
            | "sslcrl"
            | "sslcrldir"
            | "sslpassword",
            _,
        ) => return Err(format!("{name} is not supported, or not with this value")),
        other => other,
    };
    Ok(Some(format!("{name}={value}")))
}

/// `base`, a URL without its query, with `port` after each host that has none. The driver would
/// put 5432 there. `None` means that it has no host.
pub(super) fn with_port(base: &str, port: &str) -> Option<String> {
    let start = base.rfind('@').map_or(base.find("//")? + 2, |at| at + 1);
    let end = base[start..].find('/').map_or(base.len(), |at| start + at);
    let complete = |host: &str| match host.rsplit(']').next().is_some_and(|it| it.contains(':')) {
        true => host.to_owned(),
        false => format!("{host}:{port}"),
    };
    let hosts = Vec::from_iter(base[start..end].split(',').map(complete)).join(",");
    (start < end).then(|| [&base[..start], &hosts, &base[end..]].concat())
}
