//! What is refused before any request is sent.

use history_source::http::{Api, HttpSource};

#[test]
fn a_faulty_description_names_the_line_or_the_setting() {
    let single = |rest: &str| format!("paging.style = 'single'\n{rest}");
    let cases = [
        (String::new(), "line 1: missing field `paging`"),
        (
            single("\nitmes = 'a'"),
            "line 3: unknown field `itmes`, expected one of `paging`, `items`",
        ),
        (single("[newest_first]\nwithin = 'up'"), "line 3: unknown variant `up`"),
        (single("[[messages]]\ntext = 'a'"), "line 3: unknown field `text`"),
        (
            single("query = { a = [[1]] }"),
            "line 2: expected a string, a number, a boolean or a list",
        ),
        (single("items = "), "line 2: "),
        (single("paging.param = 'a'"), "the paging style `single` takes no `param`"),
        (single("messages = [{ content = 'a' }]"), "a message needs `sender` or `role`"),
        (single("messages = [{ json = 'a', role = 'b' }]"), "a message with `json` takes no other"),
        (single("credentials = [{ env = 'K' }]"), "the credential K needs either `header` or"),
        (
            "[paging]\nstyle = 'cursor'\nparam = 'a'".into(),
            "the paging style `cursor` needs `next`",
        ),
        ("[paging]\nstyle = 'number'".into(), "the paging style `number` needs `param`"),
    ];
    for (toml, expected) in cases {
        let error = Api::from_toml(&toml).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(Api::from_toml("\u{feff}[paging]\r\nstyle = 'link'\r\n").is_ok());
}

#[test]
fn an_unknown_preset_lists_the_others() {
    let error = Api::preset("slack").unwrap_err().to_string();
    assert_eq!(error, r#"there is no preset "slack"; there are pages, cursor, openai"#);
}

#[test]
fn a_source_needs_a_url_a_conversation_and_its_credentials() {
    let cases = [
        ("http://me:pw@[", None, Some("k"), "the URL is not valid: invalid IPv6 address"),
        ("ftp://localhost", None, Some("k"), "the URL is not valid: it is neither http nor https"),
        ("http://localhost/{conversation}", None, Some("k"), "no conversation was chosen"),
        ("http://localhost/{conversation}", Some(".."), Some("k"), "cannot name a conversation"),
        ("http://localhost", Some("c"), Some("k"), "the URL has no {conversation}"),
        ("http://localhost", None, None, "the environment variable SLACK_TOKEN is not set"),
        ("http://localhost", None, Some(" "), "the environment variable SLACK_TOKEN is not set"),
        ("http://localhost", None, Some("a\nb"), r#""Authorization" has an invalid value"#),
    ];
    for (url, conversation, token, expected) in cases {
        let api = Api::from_toml(include_str!("../../apis/slack.toml")).unwrap();
        let source = HttpSource::with_secrets(url, conversation, api, |_| token.map(str::to_owned));
        let error = source.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
