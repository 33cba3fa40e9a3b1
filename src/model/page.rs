//! A stretch of a list.

#[derive(Clone, Copy)]
pub struct Page {
    pub limit: u32,
    pub offset: u32,
}

impl Page {
    pub const LARGEST: u32 = 1000;
    pub const FIRST_ONLY: Self = Self {
        limit: 1,
        offset: 0,
    };
    pub const EVERYTHING: Self = Self {
        limit: u32::MAX,
        offset: 0,
    };

    /// What a request asks for: by default the first 100.
    pub fn asked(limit: Option<u32>, offset: Option<u32>) -> Self {
        Self {
            limit: limit.unwrap_or(100),
            offset: offset.unwrap_or(0),
        }
    }
}
