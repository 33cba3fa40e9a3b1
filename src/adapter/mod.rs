//! `semula adapter claude`: an answerer like any other, which the runner starts and distrusts. It
//! turns a call into a conversation for the `claude` program, and the model's reply into a payload.

mod conversation;
mod error;
mod events;
mod instructions;
mod media;
mod payload;
mod session;

use serde::Deserialize;
use serde_json::Value;

pub use error::Error;
pub use session::Claude;

use crate::call::Request;
use conversation::Conversation;

/// As much of an answerer's input as the adapter needs.
#[derive(Deserialize)]
struct Input {
    request: Value,
    rejection: Option<Rejection>,
    #[serde(default)]
    previous_output: String,
}

#[derive(Deserialize)]
struct Rejection {
    message: String,
}

/// What to print for this input.
pub fn answer(input: &[u8], claude: &Claude) -> Result<String, Error> {
    // The parser's message would quote the input.
    let unreadable =
        |_| Error::CannotPassOn("stdin is not the JSON that semula gives an answerer".to_owned());
    let input: Input = serde_json::from_slice(input).map_err(unreadable)?;
    let request = Request::from_chat(input.request)
        .map_err(|invalid| Error::CannotPassOn(invalid.message))?;
    let rejection = input.rejection.map(|rejection| rejection.message);

    let mut conversation = Conversation::new(&request).map_err(Error::CannotPassOn)?;
    conversation
        .system
        .extend(instructions::for_request(&request).map_err(Error::CannotPassOn)?);
    if let Some(rejection) = &rejection {
        conversation.add_exchange(
            &payload::as_the_model_wrote_it(&input.previous_output),
            &instructions::after(rejection),
        );
    }
    let reply = claude.ask(&conversation)?;
    payload::from_reply(&request, &reply, rejection.as_deref())
}
