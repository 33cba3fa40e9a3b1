//! The HTML file: its policy, its style and script, and the data in scripts that never run.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::secret::redact::constant;

/// A tab holds all of the text, in up to twice as many bytes.
const MOST_BYTES: usize = 512 << 20;

const HTML: &str = include_str!("assets/page.html");
const STYLE: &str = include_str!("assets/page.css");
/// A page that lacks it was cut short.
const END: &str = "<div id=\"end\"></div>\n</body>\n</html>\n";
/// Each imports only those before it.
const MODULES: [&str; 11] = [
    include_str!("assets/dom.js"),
    include_str!("assets/data.js"),
    include_str!("assets/json.js"),
    include_str!("assets/diff.js"),
    include_str!("assets/filters.js"),
    include_str!("assets/text.js"),
    include_str!("assets/blocks.js"),
    include_str!("assets/compare.js"),
    include_str!("assets/detail.js"),
    include_str!("assets/list.js"),
    include_str!("assets/main.js"),
];

/// A draft beside its file, which is removed unless it is finished.
pub struct Page {
    draft: BufWriter<NamedTempFile>,
    path: PathBuf,
    data_bytes: usize,
}

impl Page {
    pub fn create(path: &Path) -> io::Result<Self> {
        // As after a slip of the hand, or a pattern that the shell expanded.
        if path.extension().is_some_and(|it| it == "json") {
            return Err(io::Error::other(
                "that is the name of a report or a recording. End it in .html.",
            ));
        }
        if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other(
                "it is not a regular file. Name one, such as recordings.html.",
            ));
        }
        let draft = tempfile::Builder::new()
            .prefix(".semula-view-")
            .make_in(path.parent().unwrap_or(path), |it| File::create_new(it))
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => io::Error::other("its directory is missing. Make it first."),
                _ => error,
            })?;
        let mut draft = BufWriter::new(draft);
        draft.write_all(beginning().as_bytes())?;
        let path = path.to_owned();
        Ok(Self {
            draft,
            path,
            data_bytes: 0,
        })
    }

    pub fn add(&mut self, class: &'static str, data: &impl Serialize) -> io::Result<()> {
        // Only a `<` can end the element, or change how its end is found.
        let json = serde_json::to_string(data)?.replace('<', "\\u003c");
        self.data_bytes += json.len();
        if self.data_bytes > MOST_BYTES {
            return Err(io::Error::other(
                "a page holds at most 512 MiB. Copy a part of the directory, and view that.",
            ));
        }
        writeln!(
            self.draft,
            r#"<script type="application/json" class="{class}">{json}</script>"#
        )
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.draft.write_all(END.as_bytes())?;
        let draft = self.draft.into_inner()?;
        draft.as_file().sync_all()?;
        draft.persist(self.path)?;
        Ok(())
    }
}

/// All before the data, and the same on every page.
fn beginning() -> String {
    // A browser hashes what it has parsed, in which a checkout's CRLF is gone.
    let [style, modules] = [STYLE, &MODULES.join("\n")].map(|it| it.replace("\r\n", "\n"));
    // Joined, the modules share one scope. Their imports are for readers and for the lints.
    let script = constant(r"(?m)^import [^;]*;\n").replace_all(&modules, "");
    let hash = |text: &str| BASE64.encode(Sha256::digest(text));
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; img-src data:; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; \
         trusted-types 'none'",
        hash(&script),
        hash(&style),
    );
    let open = HTML.split("</body>").next().unwrap_or_default();
    open.replacen("{policy}", &policy, 1)
        .replacen("{style}", &style, 1)
        .replacen("{script}", &script, 1)
}
