mod grants;
mod keys;
mod merge;
mod vectors;
