//! The probabilities of an answer's tokens. They are only ever given, never made up.

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::fields::Fields;
use super::{Invalid, json};

/// In the form of Chat Completions.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Logprobs {
    pub content: Option<Vec<Token>>,
    pub refusal: Option<Vec<Token>>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// llama.cpp gives its number in the model's vocabulary.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<i64>,
    pub token: String,
    /// Null is how some servers write minus infinity.
    #[serde(deserialize_with = "Option::deserialize")]
    pub logprob: Option<Number>,
    bytes: Option<Vec<u8>>,
    /// The likeliest tokens in its place, which have none of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_logprobs: Option<Vec<Token>>,
}

impl Token {
    /// A token may be a part of a character, which its text cannot show.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or(self.token.as_bytes())
    }

    fn weight(&self) -> usize {
        let others = self.top_logprobs.iter().flatten().map(Self::weight);
        size_of::<Self>() + 64 + 2 * self.token.len() + others.sum::<usize>()
    }
}

impl Logprobs {
    /// Adds those of a completion, or of the next chunk of one.
    pub(super) fn append(&mut self, given: &mut Fields) -> Result<(), Invalid> {
        for (key, tokens) in [
            ("content", &mut self.content),
            ("refusal", &mut self.refusal),
        ] {
            let more = given.list(key, |mut field| {
                json::round_long_numbers(&mut field.value);
                let form = r#"must be like {"token": "Hi", "logprob": -0.5, "bytes": [72, 105]}"#;
                let wrong = field.path.clone();
                let mut token: Token =
                    serde_json::from_value(field.keep()?).map_err(|_| Invalid::at(wrong, form))?;
                token.top_logprobs.get_or_insert_default();
                Ok(token)
            })?;
            if !more.is_empty() {
                tokens.get_or_insert_default().extend(more);
            }
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.content.is_none() && self.refusal.is_none()
    }

    /// Keeps the tokens that spell the start of `content`, which is all that is left of the text.
    pub(super) fn cut_to(&mut self, content: &str) {
        let mut left = content.as_bytes();
        let mut spells = |token: &&Token| {
            let rest = left
                .strip_prefix(token.bytes())
                .filter(|_| !left.is_empty());
            rest.map(|rest| left = rest).is_some()
        };
        let kept = self
            .content
            .iter()
            .flatten()
            .take_while(&mut spells)
            .count();
        self.content = self.content.take().filter(|_| kept > 0);
        self.content.iter_mut().for_each(|all| all.truncate(kept));
    }

    /// About the bytes that it holds on the heap.
    pub(super) fn weight(&self) -> usize {
        let tokens = self.content.iter().chain(&self.refusal).flatten();
        tokens.map(Token::weight).sum()
    }
}

/// Deals the tokens of a text out to the pieces in which it is streamed.
pub struct TokenDealer<'a> {
    left: &'a [Token],
    /// The bytes of the text that are not streamed yet.
    unsent: usize,
    /// The bytes of text, and of tokens, that are.
    sent: (usize, usize),
}

impl<'a> TokenDealer<'a> {
    pub(super) fn new(logprobs: Option<&'a Logprobs>, text: &str) -> Self {
        Self {
            left: logprobs
                .and_then(|all| all.content.as_deref())
                .unwrap_or_default(),
            unsent: text.len(),
            sent: (0, 0),
        }
    }

    /// Those that begin in this piece. The last piece gets all that are left.
    pub fn for_piece(&mut self, piece: &str) -> &'a [Token] {
        self.unsent = self.unsent.saturating_sub(piece.len());
        if self.unsent == 0 {
            return self.rest();
        }
        let (text, tokens) = &mut self.sent;
        *text += piece.len();
        let begins_here = |token: &&Token| {
            let begins_here = *tokens < *text;
            *tokens += if begins_here { token.bytes().len() } else { 0 };
            begins_here
        };
        let count = self.left.iter().take_while(begins_here).count();
        self.left.split_off(..count).unwrap_or_default()
    }

    /// Any that no piece got, as when the answer is a tool call alone.
    pub fn rest(&mut self) -> &'a [Token] {
        std::mem::take(&mut self.left)
    }
}
