//! A set of pairs of a user and an item.

use crate::error::{Result, require};

#[derive(Default)]
pub struct Pairs {
    /// Where each user's items start, and where the last user's end.
    starts: Vec<usize>,
    items: Vec<u32>,
}

impl Pairs {
    /// The users are numbered below `user_count`.
    pub fn new(users: &[u32], items: &[u32], user_count: usize) -> Result<Self> {
        require(users.len() == items.len(), "each pair needs a user and an item")?;
        require(users.iter().all(|&user| (user as usize) < user_count), "a user is unknown")?;
        let mut starts = vec![0; user_count + 1];
        users.iter().for_each(|&user| starts[user as usize + 1] += 1);
        (0..user_count).for_each(|user| starts[user + 1] += starts[user]);
        let (mut next, mut grouped) = (starts.clone(), vec![0; items.len()]);
        for (&user, &item) in users.iter().zip(items) {
            grouped[next[user as usize]] = item;
            next[user as usize] += 1;
        }
        starts.windows(2).for_each(|ends| grouped[ends[0]..ends[1]].sort_unstable());
        Ok(Self { starts, items: grouped })
    }

    pub fn contains(&self, user: u32, item: u32) -> bool {
        let ends = self.starts.get(user as usize..user as usize + 2);
        ends.is_some_and(|ends| self.items[ends[0]..ends[1]].binary_search(&item).is_ok())
    }
}
