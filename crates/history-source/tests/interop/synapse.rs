//! The Matrix description, against Synapse.

use history_source::http::{Api, HttpSource};
use history_source::{Loader, conformance};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{client, reads_while_written, request, send, url, values};

/// A new user in a new room.
struct Room {
    client: reqwest::Client,
    token: String,
    id: String,
}

impl Room {
    async fn of(user: &str) -> Self {
        let client = client();
        let auth = json!({ "type": "m.login.dummy" });
        let account = json!({ "username": user, "password": "test-pass-123", "auth": auth });
        let post = |path, body| request(&client, Method::POST, path, &body);
        let account = send(post("/_matrix/client/v3/register", account)).await;
        let token = account["access_token"].as_str().unwrap().to_owned();
        let room = send(post("/_matrix/client/v3/createRoom", json!({})).bearer_auth(&token)).await;
        Self { client, token, id: room["room_id"].as_str().unwrap().to_owned() }
    }

    async fn put(&self, action: &str, body: Value) -> String {
        let path = format!("/_matrix/client/v3/rooms/{}/{action}/{}", self.id, fastrand::u64(..));
        let request = request(&self.client, Method::PUT, &path, &body).bearer_auth(&self.token);
        send(request).await["event_id"].as_str().unwrap().to_owned()
    }

    async fn say(&self, text: &str) -> String {
        self.put("send/m.room.message", json!({ "msgtype": "m.text", "body": text })).await
    }

    fn source(&self, limit: u32, token: &str) -> HttpSource {
        let api = Api::from_toml(include_str!("../../apis/matrix.toml")).unwrap();
        let url = url(&format!("/_matrix/client/v3/rooms/{{conversation}}/messages?limit={limit}"));
        HttpSource::with_secrets(&url, Some(&self.id), api, |_| Some(token.to_owned())).unwrap()
    }
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn conforms() {
    let room = Room::of("conforms").await;
    let append = async |text: &str| drop(room.say(text).await);
    conformance::run(room.source(5, &room.token), append).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn reads_while_a_writer_appends() {
    let room = Room::of("writer").await;
    room.say("0").await;
    reads_while_written(room.source(5, &room.token), async |text| drop(room.say(text).await)).await;
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn maps_the_agents_role_and_leaves_out_what_was_redacted() {
    let room = Room::of("agent").await;
    let regretted = room.say("oops").await;
    let kept = room.say("Grüße \"all\"").await;
    room.put(&format!("redact/{regretted}"), json!({})).await;

    let loaded = Loader::new(room.source(1, &room.token)).load().await.unwrap();
    let expected = json!({ "id": kept, "role": "assistant", "content": "Grüße \"all\"" });
    assert_eq!(values(&loaded.records), [expected]);
}

#[tokio::test]
#[ignore = "needs Synapse"]
async fn a_wrong_token_and_a_stuck_cursor_are_errors() {
    let room = Room::of("unlucky").await;
    room.say("hello").await;

    let error = Loader::new(room.source(5, "wrong")).load().await.unwrap_err().to_string();
    assert!(error.starts_with("page 1: the server answered 401: Invalid access token"), "{error}");

    // With `limit=0`, Synapse names the place that it was asked for as the next one.
    let error = Loader::new(room.source(0, &room.token)).load().await.unwrap_err();
    assert!(matches!(error.failure(), history_source::Failure::CursorCycle), "{error}");
}
