//! The observer and `splitkey drift`, through the real SDKs.

#[cfg(feature = "aws")]
mod check;
mod compare;
#[cfg(feature = "aws")]
pub(crate) mod emulator;
#[cfg(feature = "aws")]
mod finding;
#[cfg(feature = "aws")]
mod observer;
#[cfg(feature = "aws")]
mod playback;
#[cfg(feature = "aws")]
mod reports;
#[cfg(feature = "aws")]
mod sets;
#[cfg(feature = "aws")]
mod site;
