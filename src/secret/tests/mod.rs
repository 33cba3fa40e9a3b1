mod log;
mod tripwire;
