//! Images and files as Anthropic's blocks. Nothing is fetched here: the provider fetches what is
//! given by URL.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::{Map, Value, json};

const PDF: &str = "application/pdf";
/// How each kind of image that the provider takes begins, in base64.
const IMAGE_STARTS: [(&str, &str); 4] = [
    ("iVBORw0KGg", "image/png"),
    ("/9j/", "image/jpeg"),
    ("R0lGOD", "image/gif"),
    ("UklGR", "image/webp"),
];
const PDF_START: &str = "JVBERi";

pub fn image(url: &str) -> Result<Value, String> {
    let source = match DataUrl::parse(url) {
        // Apps often give the wrong type, which other providers overlook and this one refuses.
        Some(DataUrl {
            is_base64: true,
            data,
            ..
        }) => {
            let kind = IMAGE_STARTS
                .iter()
                .find(|(start, _)| data.starts_with(start));
            kind.map(|(_, media_type)| base64_source(media_type, data))
        }
        Some(_) => None,
        None => url_source(url),
    };
    let source = source.ok_or(
        "has an image that is not PNG, JPEG, GIF or WebP in base64, nor an http or https URL",
    )?;
    Ok(json!({"type": "image", "source": source}))
}

pub fn document(file: &Map<String, Value>) -> Result<Value, String> {
    let field = |name| file.get(name).and_then(Value::as_str);
    let source = field("file_data")
        .and_then(inline_source)
        .or_else(|| url_source(field("file_url")?));
    let source = source.ok_or("has a file that is neither a PDF nor UTF-8 text")?;
    let mut block = Map::from_iter([
        ("type".to_owned(), "document".into()),
        ("source".to_owned(), source),
    ]);
    for (ours, theirs) in [("filename", "title"), ("context", "context")] {
        block.extend(field(ours).map(|text| (theirs.to_owned(), text.into())));
    }
    Ok(block.into())
}

fn inline_source(file_data: &str) -> Option<Value> {
    let file = DataUrl::parse(file_data).unwrap_or(DataUrl {
        media_type: "",
        is_base64: true,
        data: file_data,
    });
    if file.is_base64 && file.data.starts_with(PDF_START) {
        return Some(base64_source(PDF, file.data));
    }
    let is_text = file.media_type.starts_with("text/") || file.media_type == "application/json";
    let text = if file.is_base64 {
        String::from_utf8(decode(file.data)?).ok()?
    } else {
        file.data.to_owned()
    };
    is_text.then(|| json!({"type": "text", "media_type": "text/plain", "data": text}))
}

fn base64_source(media_type: &str, data: &str) -> Value {
    json!({
        "type": "base64",
        "media_type": media_type,
        "data": data.split_ascii_whitespace().collect::<String>(),
    })
}

fn url_source(url: &str) -> Option<Value> {
    (url.starts_with("https://") || url.starts_with("http://"))
        .then(|| json!({"type": "url", "url": url}))
}

struct DataUrl<'a> {
    media_type: &'a str,
    is_base64: bool,
    data: &'a str,
}

impl<'a> DataUrl<'a> {
    fn parse(url: &'a str) -> Option<Self> {
        let (head, data) = url.strip_prefix("data:")?.split_once(',')?;
        Some(Self {
            media_type: head.split(';').next()?,
            is_base64: head.ends_with(";base64"),
            data,
        })
    }
}

fn decode(base64: &str) -> Option<Vec<u8>> {
    STANDARD_NO_PAD
        .decode(
            base64
                .split_ascii_whitespace()
                .collect::<String>()
                .trim_end_matches('='),
        )
        .ok()
}
