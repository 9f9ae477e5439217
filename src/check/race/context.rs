//! What all the visits of one launch read, apart from the shadow.

use super::lifetime::Lifetimes;
use super::site::{AccessSite, Sites};
use super::stamp::{Layout, Stamp};
use super::survey::Survey;

#[derive(Clone, Debug)]
pub struct Context {
    pub layout: Layout,
    pub sites: Sites,
    pub lifetimes: Lifetimes,
    pub survey: Survey,
}

impl Context {
    #[inline(always)]
    pub fn site_of(&self, stamp: Stamp) -> &AccessSite {
        &self.sites[self.layout.site(stamp)]
    }
}
