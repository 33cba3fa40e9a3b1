//! Rust values as SQL parameters and columns. Everything is TEXT or BIGINT.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Result, StoreError};
use crate::call::{Id, Key, KeyVersion, StoredKeys, Time};
use crate::model::Page;
use crate::runner::{Failure, Reason};

/// Few enough that batches of one size share a prepared statement, and far below either database's
/// limit.
pub const PARAMS_PER_STATEMENT: usize = 256;

/// A parameter, or a column. NULL has a type, because PostgreSQL asks for one.
#[derive(Clone)]
pub enum Param {
    Number(Option<i64>),
    Text(Option<String>),
}

pub trait ToParam {
    const NULL: Param;
    fn param(&self) -> Param;
}

pub trait FromColumn: Sized {
    fn read(column: Param) -> Option<Self>;
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::value::ToParam::param(&$value)),*] };
}
pub(super) use params;

macro_rules! stored_as {
    ($variant:ident($sql:ty): $kind:ty, $write:expr, $read:expr) => {
        impl $crate::store::value::ToParam for $kind {
            const NULL: $crate::store::value::Param = $crate::store::value::Param::$variant(None);
            fn param(&self) -> $crate::store::value::Param {
                let write: fn(&$kind) -> $sql = $write;
                $crate::store::value::Param::$variant(Some(write(self)))
            }
        }

        impl $crate::store::value::FromColumn for $kind {
            fn read(column: $crate::store::value::Param) -> Option<Self> {
                let read: fn($sql) -> Option<$kind> = $read;
                let $crate::store::value::Param::$variant(stored) = column else {
                    return None;
                };
                read(stored?)
            }
        }
    };
}
pub(super) use stored_as;

/// A unit enum, stored under its serde name.
macro_rules! stored_by_name {
    ($kind:ty) => {
        $crate::store::value::stored_as!(
            Text(String): $kind,
            |value| serde_json::json!(value).as_str().unwrap_or_default().to_owned(),
            |name| serde_json::from_value(name.into()).ok()
        );
    };
}
pub(super) use stored_by_name;

stored_as!(Number(i64): i64, |number| *number, Some);
stored_as!(Number(i64): i32, |number| i64::from(*number), |number| number.try_into().ok());
stored_as!(Number(i64): u32, |number| i64::from(*number), |number| number.try_into().ok());
stored_as!(
    Number(i64): u64,
    |number| i64::try_from(*number).unwrap_or(i64::MAX),
    |number| number.try_into().ok()
);
stored_as!(Number(i64): bool, |flag| i64::from(*flag), |number| Some(number != 0));
stored_as!(Number(i64): Time, |time| time.0, |number| Some(Time(number)));
stored_as!(
    Number(i64): KeyVersion,
    |version| *version as i64,
    |number| KeyVersion::from_number(number.try_into().ok()?)
);
stored_as!(Text(String): String, String::clone, Some);
stored_as!(Text(String): Id, Id::to_string, |text| Id::parse(&text));
stored_as!(Text(String): Key, |key| key.hex(), |text| Key::from_hex(&text));
stored_as!(Text(String): Reason, |reason| reason.code().into(), |code| Reason::from_code(&code));

impl ToParam for str {
    const NULL: Param = Param::Text(None);
    fn param(&self) -> Param {
        Param::Text(Some(self.into()))
    }
}

impl<T: ToParam + ?Sized> ToParam for &T {
    const NULL: Param = T::NULL;
    fn param(&self) -> Param {
        T::param(self)
    }
}

impl<T: ToParam> ToParam for Option<T> {
    const NULL: Param = T::NULL;
    fn param(&self) -> Param {
        self.as_ref().map_or(T::NULL, T::param)
    }
}

pub fn json(value: &(impl Serialize + ?Sized)) -> Result<String> {
    serde_json::to_string(value).map_err(|_| StoreError::Other)
}

/// `failure_reason, failure_status`
pub fn failure_columns(failure: Option<Failure>) -> (Option<Reason>, Option<i32>) {
    (
        failure.map(|it| it.reason),
        failure.and_then(|it| it.status),
    )
}

/// A row, read from left to right.
pub struct Row(std::vec::IntoIter<Param>);

impl Row {
    pub fn new(columns: Vec<Param>) -> Self {
        Self(columns.into_iter())
    }

    pub fn nullable<T: FromColumn>(&mut self) -> Result<Option<T>> {
        match self.0.next() {
            Some(Param::Number(None) | Param::Text(None)) => Ok(None),
            column => column
                .and_then(T::read)
                .map(Some)
                .ok_or(StoreError::Damaged),
        }
    }

    pub fn column<T: FromColumn>(&mut self) -> Result<T> {
        self.nullable()?.ok_or(StoreError::Damaged)
    }

    /// `key_version, match_key, fallback_key`
    pub fn keys(&mut self) -> Result<StoredKeys> {
        Ok(StoredKeys {
            version: self.column()?,
            own: self.column()?,
            fallback: self.nullable()?,
        })
    }

    /// `failure_reason, failure_status`
    pub fn failure(&mut self) -> Result<Option<Failure>> {
        let (reason, status) = (self.nullable()?, self.nullable()?);
        Ok(reason.map(|reason| Failure { reason, status }))
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_str(&self.column::<String>()?).map_err(|_| StoreError::Damaged)
    }
}

/// What a driver is given to do.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// Statements without parameters.
    Script(&'a str),
    Statement(&'a str, &'a [Param]),
    /// `table (columns)`, and the new rows.
    Insert(&'static str, &'a [Vec<Param>]),
}

/// The statement that inserts these rows at once.
pub fn insertion(into: &'static str, rows: &[Vec<Param>]) -> String {
    let values = |(index, row): (usize, &Vec<_>)| placeholders(1 + index * row.len(), row.len());
    let values: Vec<_> = rows.iter().enumerate().map(values).collect();
    format!("INSERT INTO {into} VALUES ({})", values.join("), ("))
}

/// What a statement did.
#[derive(Default)]
pub struct Executed {
    pub rows: Vec<Row>,
    /// Meaningful only after an INSERT, UPDATE or DELETE.
    pub changed: u64,
}

/// `$first, $first+1, …`, `count` of them.
pub fn placeholders(first: usize, count: usize) -> String {
    (first..first + count)
        .map(|number| format!("${number}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// What goes inside `IN (…)`, with its parameters. The list is never empty, which PostgreSQL would
/// refuse.
pub fn one_of(ids: &[Id]) -> (String, Vec<Param>) {
    let list = if ids.is_empty() {
        "NULL".into()
    } else {
        placeholders(1, ids.len())
    };
    (list, ids.iter().map(Id::param).collect())
}

/// A `WHERE` clause from optional filters. Only literals become SQL; values are always parameters.
#[derive(Clone, Default)]
pub struct Filter {
    conditions: Vec<String>,
    pub params: Vec<Param>,
}

impl Filter {
    /// Each `?` in the condition, which is made of literals, stands for the value.
    pub fn and(mut self, condition: &str, value: Option<impl ToParam>) -> Self {
        if let Some(value) = value {
            self.params.push(value.param());
            self.conditions
                .push(condition.replace('?', &format!("${}", self.params.len())));
        }
        self
    }

    /// The first condition, if the column is to be one of these.
    pub fn among(column: &'static str, ids: &[Id]) -> Self {
        let (list, params) = one_of(ids);
        Self {
            conditions: vec![format!("{column} IN ({list})")],
            params,
        }
    }

    pub fn clause(&self) -> String {
        if self.conditions.is_empty() {
            String::new()
        } else {
            format!("WHERE {}", self.conditions.join(" AND "))
        }
    }

    /// `WHERE … ORDER BY … LIMIT … OFFSET …`, with its parameters.
    pub fn paged(mut self, order: &'static str, page: Page) -> (String, Vec<Param>) {
        self.params.extend(params![page.limit, page.offset]);
        let count = self.params.len();
        (
            format!(
                "{} ORDER BY {order} LIMIT ${} OFFSET ${count}",
                self.clause(),
                count - 1
            ),
            self.params,
        )
    }
}
