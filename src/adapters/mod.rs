//! Other libraries' interfaces, each behind the feature of its name.

#[cfg(all(feature = "hyper", not(web)))]
pub mod hyper;
#[cfg(all(feature = "quinn", not(web)))]
pub mod quinn;
#[cfg(all(feature = "tokio", not(web)))]
pub mod tokio;
#[cfg(feature = "tower")]
pub mod tower;
