//! What a call and its answer mean. Pure: no socket, file or database.
