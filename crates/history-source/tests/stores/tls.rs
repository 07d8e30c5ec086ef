//! Postgres URLs: TLS, passwords and mistakes.

use std::io::{Read, Write};
use std::{env, process::Command, sync::Arc, thread};

use history_source::store::{PostgresStore, StoreError};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::aws_lc_rs};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::{again, postgres, shown};

#[tokio::test]
async fn a_wrong_url_is_explained_without_its_password() {
    let cases = [
        ("mysql://u:hunter2@127.0.0.1/db", "must start with"),
        ("postgres://u:hunter2@/db", "no host"),
        ("postgres://u:x@hunter2@127.0.0.1/db", "%40"),
        ("postgres://u:x/hunter2@127.0.0.1/db", "%2F"),
        ("postgres://127.0.0.1:1/db?password=x@hunter2", "%40"),
        ("postgres://127.0.0.1:1/db?password=x&hunter2=y", "unknown"),
        ("postgres://u:hunter2/db", "port"),
        ("postgres://u:hunter2@127.0.0.1:1/db?sslcrl=x", "sslcrl"),
        ("postgres://u:hunter2@127.0.0.1:1/db?sslmode=yes", "verify-full"),
        ("postgres://u:hunter2@127.0.0.1:1/db?sslmode=require&sslrootcert=system", "verify-full"),
        ("postgres://u:hunter2@127.0.0.1:1/db?sslmode=require&sslrootcert=absent", "cannot read"),
    ];
    for (url, wanted) in cases {
        let error = PostgresStore::connect(url).await.unwrap_err();
        let shown = shown(&error);
        assert!(matches!(error, StoreError::Invalid(_)), "{url}: {shown}");
        assert!(shown.contains(wanted) && !shown.contains("hunter2"), "{url}: {shown}");
    }
}

#[tokio::test]
async fn a_server_without_tls_is_told_nothing_if_tls_is_required() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://u:hunter2@{}/db?sslmode=require", listener.local_addr().unwrap());
    let serve = async {
        let (mut socket, mut rest) = (listener.accept().await.unwrap().0, Vec::new());
        socket.read_exact(&mut [0; 8]).await.unwrap();
        socket.write_all(b"N").await.unwrap();
        socket.read_to_end(&mut rest).await.unwrap()
    };
    let (connected, told) = tokio::join!(PostgresStore::connect(&url), serve);
    assert!(shown(&connected.unwrap_err()).contains("does not support TLS"));
    assert_eq!(told, 0);
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_is_given_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://u:hunter2@{}/db", listener.local_addr().unwrap());
    let error = PostgresStore::connect(&url).await.unwrap_err();
    assert!(matches!(error, StoreError::Unavailable(_)) && !shown(&error).contains("hunter2"));
}

/// The role `encrypted` is let in only with TLS, `plain` only without, and `certified` only with
/// its certificate. The server's is signed by `root`, for 127.0.0.1.
#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn postgres_is_reached_as_sslmode_says() {
    let (url, client) = postgres::database("tls").await;
    let files = env::var("HISTORY_POSTGRES_FILES").unwrap();
    let port = url.rsplit([':', '/']).nth(1).unwrap();
    for role in ["encrypted", "plain", "certified"] {
        let create = format!("CREATE ROLE {role} LOGIN SUPERUSER PASSWORD 'p@ss/word'");
        client.batch_execute(&create).await.unwrap();
    }
    // `hostaddr` keeps the connection on loopback under a name that the certificate lacks.
    let (right, wrong) = ("127.0.0.1", "db.invalid");
    let cases = [
        ("encrypted", right, "", None),
        ("encrypted", right, "sslmode=disable", Some("pg_hba.conf")),
        ("encrypted", right, "sslmode=allow", None),
        ("encrypted", wrong, "sslmode=require&channel_binding=require", None),
        ("encrypted", right, "sslmode=require&sslnegotiation=direct", None),
        ("encrypted", right, "sslmode=require&sslrootcert=~/other.crt", Some("UnknownIssuer")),
        ("encrypted", wrong, "sslmode=verify-ca&sslrootcert=~/root.crt", None),
        ("encrypted", right, "sslmode=verify-ca&sslrootcert=~/other.crt", Some("UnknownIssuer")),
        ("encrypted", right, "sslmode=verify-full&sslrootcert=~/root.crt", None),
        ("encrypted", wrong, "sslmode=verify-full&sslrootcert=~/root.crt", Some("not valid for")),
        ("encrypted", right, "sslmode=verify-full", Some("sslrootcert")),
        ("encrypted", right, "sslrootcert=system", Some("UnknownIssuer")),
        ("encrypted", right, "password=hunter2", Some("password authentication failed")),
        ("plain", right, "sslmode=disable", None),
        ("plain", right, "sslmode=allow", None),
        ("plain", right, "sslmode=prefer", None),
        ("plain", right, "sslmode=prefer&sslrootcert=~/other.crt", None),
        ("plain", right, "sslmode=require", Some("pg_hba.conf")),
        ("certified", right, "sslcert=~/certified.crt&sslkey=~/certified.key", None),
        ("certified", right, "", Some("client certificate")),
    ];
    for (role, host, query, refusal) in cases {
        let query = query.replace('~', &files);
        let url =
            format!("postgres://{role}:p%40ss%2Fword@{host}:{port}/tls?hostaddr={right}&{query}");
        let connected = PostgresStore::connect(&url).await;
        let shown = connected.as_ref().map_or_else(shown, |store| format!("{store:?}"));
        assert!(shown.contains(refusal.unwrap_or("PostgresStore")), "{url}: {shown}");
        assert!(!shown.contains("hunter2") && !shown.contains("p@ss"), "{shown}");
    }
    let socket = format!("{}:{port}", files.replace('/', "%2F"));
    let socket = url.replace(&format!("{right}:{port}"), &socket);
    PostgresStore::connect(&format!("{socket}?sslmode=verify-full")).await.unwrap();
}

/// What `openssl req -x509` makes: a certificate that is its own authority, here with no name.
#[tokio::test]
#[ignore = "needs the certificates of: cargo xtask interop postgres"]
async fn postgres_may_sign_its_own_certificate() {
    let files = env::var("HISTORY_POSTGRES_FILES").unwrap();
    let cases = [("ca", "root", true), ("ca", "other", false), ("full", "root", false)];
    for (mode, trusted, wanted) in cases {
        let certificate = CertificateDer::from_pem_file(format!("{files}/root.crt")).unwrap();
        let key = PrivateKeyDer::from_pem_file(format!("{files}/root.key")).unwrap();
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = Arc::new(config.with_single_cert(vec![certificate], key).unwrap());
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let place = listener.local_addr().unwrap();
        let greeted = thread::spawn(move || {
            let mut socket = listener.accept().unwrap().0;
            socket.read_exact(&mut [0; 8]).and_then(|()| socket.write_all(b"S")).unwrap();
            let mut stream = StreamOwned::new(ServerConnection::new(tls).unwrap(), socket);
            stream.read_exact(&mut [0; 8]).is_ok()
        });
        let query = format!("sslmode=verify-{mode}&sslrootcert={files}/{trusted}.crt");
        PostgresStore::connect(&format!("postgres://u@{place}/db?{query}")).await.unwrap_err();
        assert_eq!(greeted.join().unwrap(), wanted, "{query}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn postgres_takes_its_password_from_the_environment() {
    if let Ok(url) = env::var("HISTORY_TEST_URL") {
        return drop(PostgresStore::connect(&url).await.unwrap());
    }
    let (url, _) = postgres::database("environment").await;
    let (login, place) = url.trim_start_matches("postgres://").split_once('@').unwrap();
    let (user, password) = login.split_once(':').unwrap();
    let bare = format!("postgres://{place}");
    let connects = |url: &str, password: &str, mode: &str| {
        let line = again("tls::postgres_takes_its_password_from_the_environment");
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).env("HISTORY_TEST_URL", url).env("PGSSLMODE", mode);
        command.env("PGUSER", user).env("PGPASSWORD", password).output().unwrap().status.success()
    };
    assert!(connects(&bare, password, "require"));
    assert!(!connects(&bare, "wrong", "require"));
    assert!(!connects(&bare, password, "verify-full"));
    assert!(connects(&format!("{url}?sslmode=require"), "wrong", "verify-full"));
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn postgres_takes_what_psql_takes() {
    let (url, client) = postgres::database("parameters").await;
    let query = "gssencmode=disable&client_encoding=UTF8&keepalives_count=3&sslsni=0\
                 &ssl_min_protocol_version=TLSv1.3&target_session_attrs=primary&sslmode=require";
    let (rest, _) = url.rsplit_once('/').unwrap();
    let (bare, port) = rest.rsplit_once(':').unwrap();
    let line = again("tls::postgres_takes_its_password_from_the_environment");
    let mut command = Command::new(&line[0]);
    command.args(&line[1..]).env("HISTORY_TEST_URL", format!("{bare}?{query}"));
    assert!(
        command.env("PGPORT", port).env("PGDATABASE", "parameters").status().unwrap().success()
    );
    client.execute("SELECT 1 FROM history_messages", &[]).await.unwrap();

    PostgresStore::connect(&format!("{bare}/parameters?port={port}")).await.unwrap();
    let error = PostgresStore::connect(&format!("{url}?gssencmode=require")).await.unwrap_err();
    assert!(error.to_string().contains("gssencmode is not supported"), "{error}");
}
