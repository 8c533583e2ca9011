//! The observer and `splitkey drift`, through the real SDKs.

#[cfg(feature = "aws")]
mod check;
mod compare;
#[cfg(feature = "aws")]
mod emulator;
#[cfg(feature = "aws")]
mod observer;
#[cfg(feature = "aws")]
mod playback;
#[cfg(feature = "aws")]
mod site;
