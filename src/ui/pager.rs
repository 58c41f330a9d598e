//! Links to the pages of a list before and after this one.

use super::address::Address;

/// A cursor leads only onwards, so the address keeps those of so many earlier pages as `back`.
const MAX_PAGES_BACK: usize = 12;

#[derive(askama::Template, Default)]
#[template(path = "pager.html")]
pub struct Pager {
    /// `None` on the first page.
    pub first: Option<Address>,
    previous: Option<Address>,
    next: Option<Address>,
}

impl askama::filters::HtmlSafe for Pager {}

impl Pager {
    pub fn new(address: &Address, page: u64, has_more: bool) -> Self {
        Self {
            first: (page > 0).then(|| address.without("page")),
            previous: page.checked_sub(1).map(|page| address.with("page", page)),
            next: has_more.then(|| address.with("page", page + 1)),
        }
    }

    pub fn has_others(&self) -> bool {
        self.previous.is_some() || self.next.is_some()
    }

    pub fn by_cursor(address: &Address, next: Option<impl ToString>) -> Self {
        let link = |cursors: &[&str]| {
            let Some((cursor, back)) = cursors.split_last() else {
                return address.first_page();
            };
            let back = back.iter().skip(back.len().saturating_sub(MAX_PAGES_BACK));
            let link = address.first_page().with("cursor", cursor);
            back.fold(link, |link, cursor| link.plus("back", cursor))
        };
        let (mut cursors, here) = (address.all("back"), address.given("cursor"));
        let previous = here.map(|_| link(&cursors));
        let next = next.map(|cursor| cursor.to_string());
        cursors.extend(here.into_iter().chain(next.as_deref()));
        Self {
            first: here.map(|_| address.first_page()),
            next: next.as_ref().map(|_| link(&cursors)),
            previous,
        }
    }
}
