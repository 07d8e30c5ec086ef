//! The proxy as a layer inside `async-openai`, with no server in between.
//!
//! Set `OPENAI_BASE_URL` and `OPENAI_API_KEY`, and give the model's name as the argument. Each line
//! of standard input is then a message from the user.
#![allow(clippy::print_stdout)]

use async_openai::types::chat::{
    ChatCompletionRequestAssistantMessage as Assistant, ChatCompletionRequestUserMessage as User,
    CreateChatCompletionRequest,
};
use async_openai::{Client, config::OpenAIConfig, middleware::HttpRequestFactory};
use history_proxy::{Body, Proxy, agent::Compactor, http};
use tower::{BoxError, Layer, ServiceExt, service_fn};

/// A client whose every request passes through `proxy`.
pub fn client(config: OpenAIConfig, proxy: &Proxy) -> Client<OpenAIConfig> {
    let sender = reqwest::Client::new();
    let service = proxy.layer(service_fn(move |request: http::Request<Body>| {
        let sender = sender.clone();
        async move {
            let response = sender.execute(request.map(reqwest::Body::wrap).try_into()?).await?;
            Ok::<_, reqwest::Error>(http::Response::from(response))
        }
    }));
    // The layer speaks in the types of the `http` crate, and `async-openai` in those of `reqwest`.
    Client::with_config(config).with_http_service(service_fn(move |request: HttpRequestFactory| {
        let service = service.clone();
        async move {
            let request = http::Request::try_from(request.build().await?)?;
            let response = service.oneshot(request).await?;
            Ok::<_, BoxError>(reqwest::Response::from(response.map(reqwest::Body::wrap)))
        }
    }))
}

/// Adds `question` and the model's answer to the history in `request`, which is never cut.
pub async fn ask(
    client: &Client<OpenAIConfig>,
    request: &mut CreateChatCompletionRequest,
    question: String,
) -> Result<String, BoxError> {
    request.messages.push(User::from(question).into());
    let reply = client.chat().create(request.clone()).await?;
    let answer = reply.choices.into_iter().find_map(|it| it.message.content).unwrap_or_default();
    request.messages.push(Assistant::from(answer.clone()).into());
    Ok(answer)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let model = std::env::args().nth(1).ok_or("name the model")?;
    let base_url = std::env::var("OPENAI_BASE_URL").map_err(|_| "set OPENAI_BASE_URL")?;
    let proxy = Proxy::new(Compactor::auto().with_max(32_000));
    let client = client(OpenAIConfig::new().with_api_base(base_url), &proxy);

    let mut request = CreateChatCompletionRequest { model, ..Default::default() };
    for question in std::io::stdin().lines() {
        println!("{}", ask(&client, &mut request, question?).await?);
    }
    println!("{}", proxy.totals());
    Ok(())
}
