//! How a request's type is read from its fields, and when.

use std::marker::PhantomData;

use super::{Fields, Result};

pub trait Readable: Sized {
    const FIELDS: &[&str];

    /// Takes its own fields, and leaves any others.
    fn take_from(fields: &mut Fields) -> Result<Self>;
}

/// A request whose fields have not been checked yet. The service reads it only once it has decided
/// who may do this and what it concerns, so a 403 or a 404 comes before any 400.
pub struct Unread<T>(Fields, PhantomData<T>);

impl<T> From<Fields> for Unread<T> {
    fn from(fields: Fields) -> Self {
        Self(fields, PhantomData)
    }
}

impl<T: Readable> Unread<T> {
    /// Only those fields that such a decision depends on.
    pub fn peek<Part: Readable>(&self) -> Result<Part> {
        Part::take_from(&mut self.0.only(Part::FIELDS))
    }

    pub fn read(self) -> Result<T> {
        let (request, rest) = self.split()?;
        rest.finish().map(|()| request)
    }

    /// Leaves it to the caller to refuse unknown fields, once it has checked the known ones.
    pub fn split(mut self) -> Result<(T, Fields)> {
        Ok((T::take_from(&mut self.0)?, self.0))
    }
}

/// Declares a request. Each field names the method of [`Fields`] that reads it, and errors list the
/// fields in this order.
macro_rules! request {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $field:ident: $kind:ty = $reader:ident($($argument:expr),*),)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, serde::Serialize)]
        pub struct $name {
            $($(#[$doc])* pub $field: $kind,)*
        }

        impl $crate::wire::unread::Readable for $name {
            const FIELDS: &[&str] = &[$(stringify!($field)),*];

            fn take_from(_fields: &mut $crate::wire::Fields) -> $crate::wire::Result<Self> {
                Ok(Self { $($field: _fields.$reader(stringify!($field) $(, $argument)*)?,)* })
            }
        }
    };
}
pub(super) use request;

/// A field's name as text: `field!(ListEntries.q)`. It fails to compile if there is no such field.
macro_rules! field {
    ($($kind:ident)::+ . $name:ident) => {{
        let _ = std::mem::offset_of!($($kind)::+, $name);
        stringify!($name)
    }};
}
pub(crate) use field;
