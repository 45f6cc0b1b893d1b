//! The members of an event that mean something here.

use super::scan::{Cursor, Stop, Value};

macro_rules! members {
    ($($(#[$doc:meta])* $field:ident $member:ident $key:pat,)*) => {
        /// Each member as the file has it.
        #[derive(Clone, Copy, Debug, Default)]
        pub(super) struct Event<'a> {
            $($(#[$doc])* pub(super) $field: Value<'a>,)*
        }

        #[derive(Clone, Copy, Debug)]
        pub(super) enum Member {
            $($member,)*
        }

        impl Member {
            #[inline(always)]
            pub(super) fn of_key(key: &[u8]) -> Option<Self> {
                match key {
                    $($key => Some(Self::$member),)*
                    _ => None,
                }
            }
        }

        impl<'a> Event<'a> {
            #[inline(always)]
            pub(super) fn set(&mut self, member: Member, value: Value<'a>) {
                *match member {
                    $(Member::$member => &mut self.$field,)*
                } = value;
            }
        }
    };
}

members! {
    phase Phase b"ph",
    name Name b"name",
    category Category b"cat",
    pid Pid b"pid",
    tid Tid b"tid",
    time Time b"ts",
    duration Duration b"dur",
    arguments Arguments b"args",
    id Id b"id",
    id2 Id2 b"id2",
    /// `s` of an instant, or `scope` of an id.
    scope Scope b"s" | b"scope",
    binding Binding b"bp",
    bind_id BindId b"bind_id",
    /// What tickscope adds for its own reader.
    stated Stated b"tickscope",
    flow_in FlowIn b"flow_in",
    flow_out FlowOut b"flow_out",
}

impl<'a> Event<'a> {
    /// Reads an event whose `{` has been passed.
    #[inline(always)]
    pub(super) fn read(cursor: &mut Cursor<'a>) -> Result<Self, Stop> {
        let mut event = Self::default();
        while let Some((key, value)) = cursor.member()? {
            if let Some(member) = Member::of_key(key) {
                event.set(member, value);
            }
        }
        Ok(event)
    }
}
