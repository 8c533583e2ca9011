//! Lists objects a page at a time, so that memory does not follow their number.

use futures::{Stream, stream};
use kube::Api;
use kube::api::ListParams;

use crate::api::{Decoded, Problem};
use crate::runtime::status::{api_problem, bounded};

/// How many objects a page holds. A page is in memory twice over while it is decoded.
pub(super) const PAGE_SIZE: u32 = 100;

pub(super) fn pages(api: Api<Decoded>) -> impl Stream<Item = Result<Vec<Decoded>, Problem>> {
    let first = ListParams::default().limit(PAGE_SIZE);
    stream::try_unfold((api, Some(first)), |(api, params)| async move {
        let Some(params) = params else { return Ok(None) };
        let page = bounded(api.list(&params)).await.map_err(|error| api_problem(&error))?;
        let next = page.metadata.continue_.filter(|token| !token.is_empty()).map(|token| params.continue_token(&token));
        Ok(Some((page.items, (api, next))))
    })
}
