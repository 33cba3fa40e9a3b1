//! A bundle over HTTP is one JSON document of any size. This takes its entries and aliases out as
//! its bytes arrive, so that each can be parsed alone. It only counts brackets and quotes: the
//! parser still sees every byte, but for the commas between items.

use super::format::Kind;

pub struct Sieve {
    /// How many objects are around the two lists.
    list_depth: usize,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    /// The list that is being read, and how many items it has had.
    list: Option<(Kind, usize)>,
    item: Vec<u8>,
    rest: Vec<u8>,
}

pub struct Sifted {
    pub kind: Kind,
    pub index: usize,
    pub json: Vec<u8>,
}

impl Sieve {
    pub fn of_export() -> Self {
        Self::at(1)
    }

    /// An import has the bundle as a member.
    pub fn of_import() -> Self {
        Self::at(2)
    }

    fn at(list_depth: usize) -> Self {
        Self {
            list_depth,
            depth: 0,
            in_string: false,
            is_escaped: false,
            list: None,
            item: Vec::new(),
            rest: Vec::new(),
        }
    }

    /// Returns the items that these bytes complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Sifted> {
        let mut sifted = Vec::new();
        for &byte in bytes {
            let is_syntax = self.is_syntax(byte);
            if is_syntax && self.depth == self.list_depth + 1 && matches!(byte, b',' | b']' | b'}')
            {
                let was_in_list = self.list.is_some();
                sifted.extend(self.end_item(byte));
                if was_in_list && byte == b',' {
                    continue;
                }
            }
            match self.list {
                Some(_) => self.item.push(byte),
                None => self.rest.push(byte),
            }
            match byte {
                _ if !is_syntax => {}
                b'[' | b'{' => {
                    if byte == b'[' && self.depth == self.list_depth {
                        self.list = self.list_that_opens().map(|kind| (kind, 0));
                    }
                    self.depth += 1;
                }
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        sifted
    }

    /// The length of the item that is arriving, or of the rest if that is longer.
    pub fn longest_piece(&self) -> usize {
        self.item.len().max(self.rest.len())
    }

    /// The document with both lists empty. A document that is not in UTF-8 is still whole.
    pub fn rest(mut self) -> Vec<u8> {
        self.rest.append(&mut self.item);
        self.rest
    }

    fn is_syntax(&mut self, byte: u8) -> bool {
        if std::mem::take(&mut self.is_escaped) {
            return false;
        }
        self.is_escaped = self.in_string && byte == b'\\';
        self.in_string ^= byte == b'"';
        !self.in_string
    }

    fn end_item(&mut self, ending: u8) -> Option<Sifted> {
        let (kind, index) = self.list.take()?;
        self.list = (ending == b',').then_some((kind, index + 1));
        let json = std::mem::take(&mut self.item);
        let is_blank = json.iter().all(|byte| b" \t\r\n".contains(byte));
        let is_empty_list = is_blank && index == 0 && ending != b',';
        (!is_empty_list).then_some(Sifted { kind, index, json })
    }

    fn list_that_opens(&self) -> Option<Kind> {
        let before = self.rest.strip_suffix(b"[")?.trim_ascii_end();
        let key = before.strip_suffix(b":")?.trim_ascii_end();
        let is_named = |kind: &Kind| key.ends_with(format!("\"{}\"", kind.name()).as_bytes());
        Kind::BOTH.into_iter().find(is_named)
    }
}
