//! The `select!` macro.

/// Takes the first of several sends and receives that is ready, like Go's `select`.
///
/// | Arm | Runs when |
/// |---|---|
/// | `recv(rx) -> result => …` | `rx` gave an item or is closed. `result` is as from `recv` |
/// | `send(tx, &mut slot) -> result => …` | The item in the `Option` was accepted, or `tx` is closed. `result` is as from `send`. If another arm runs the item stays in `slot`; if `slot` is `None` the arm is disabled |
/// | `default => …` | No arm is ready now |
/// | `default(timeout) => …` | No arm was ready within the `Duration` |
/// | `else => …` | Every arm is disabled |
///
/// The last three go last, one at most. `, if condition` after an arm's pattern disables the arm
/// while the condition is false, and its operands are then not evaluated. Ready arms have equal
/// chances; start with `biased;` to have the first one win. A closed queue is always ready, so a
/// loop has to disable its arm.
///
/// ```
/// use std::time::Duration;
/// use weir_queue::select;
///
/// let (jobs, inbox) = weir_queue::bounded(1);
/// let (_stop, stopped) = weir_queue::bounded::<()>(0);
/// let mut pending = Some(7);
/// let received = loop {
///     select! {
///         send(jobs, &mut pending) -> sent => sent?,
///         recv(inbox) -> job => break job?,
///         recv(stopped) -> _, if pending.is_none() => panic!("stopped"),
///         default(Duration::from_secs(60)) => panic!("stuck"),
///     }
/// };
/// assert_eq!(received, 7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
///
/// If every arm is disabled and there is neither `default` nor `else`.
#[macro_export]
macro_rules! select {
    (biased; $($arms:tt)+) => {
        $crate::__select!(@arms ($crate::Select::new_biased()) [] $($arms)+)
    };
    ($($arms:tt)+) => {
        $crate::__select!(@arms ($crate::Select::new()) [] $($arms)+)
    };
}

/// The steps of [`select!`]. Each arm is parsed in an expansion of its own, which gives it its own
/// `case`, `slot` and `result` variables. The cases are gone before any body runs, so a body may
/// use whatever they borrowed.
#[doc(hidden)]
#[macro_export]
macro_rules! __select {
    (@arms $select:tt $done:tt recv($($rx:tt)+) -> $pat:pat $(, if $live:expr)? => $($rest:tt)+) => {
        $crate::__select!(@body $select $done ((recv $($rx)+) (true $(&& $live)?) $pat) $($rest)+)
    };
    (@arms $select:tt $done:tt send($($operands:tt)+) -> $pat:pat $(, if $live:expr)? => $($rest:tt)+) => {
        $crate::__select!(@body $select $done ((send $($operands)+) (true $(&& $live)?) $pat) $($rest)+)
    };
    (@arms $select:tt $done:tt default => $body:expr $(,)?) => {
        $crate::__select!(@run $select $done try_select() $body)
    };
    (@arms $select:tt $done:tt default($timeout:expr) => $body:expr $(,)?) => {
        $crate::__select!(@run $select $done select_timeout(timeout = $timeout) $body)
    };
    (@arms $select:tt $done:tt else => $body:expr $(,)?) => {
        $crate::__select!(@run $select $done select() $body)
    };
    (@arms $select:tt $done:tt) => {
        $crate::__select!(@run $select $done select() ::core::panic!("{}", $crate::SelectError::NoLiveCase))
    };
    (@arms $($rest:tt)*) => {
        ::core::compile_error!(
            "expected `recv(rx) -> result =>` or `send(tx, &mut slot) -> result =>`, \
             or as the last arm `default =>`, `default(timeout) =>` or `else =>`"
        )
    };

    (@body $select:tt [$($done:tt)*] ($($head:tt)*) $body:block, $($rest:tt)*) => {
        $crate::__select!(@arms $select [$($done)* (case slot result $($head)*, $body)] $($rest)*)
    };
    (@body $select:tt $done:tt $head:tt $body:block $($rest:tt)*) => {
        $crate::__select!(@body $select $done $head $body, $($rest)*)
    };
    (@body $select:tt [$($done:tt)*] ($($head:tt)*) $body:expr $(, $($rest:tt)*)?) => {
        $crate::__select!(@arms $select [$($done)* (case slot result $($head)*, $body)] $($($rest)*)?)
    };

    (@run ($select:expr) [$(($case:ident $slot:ident $result:ident $op:tt ($live:expr) $pat:pat, $body:expr))*]
        $method:ident($($wait:ident = $timeout:expr)?) $otherwise:expr
    ) => {{
        let ($($result,)*) = {
            // Conditions and the timeout may read what the operands borrow, and an operand may
            // leave early, so no item is taken from its slot until all have been evaluated.
            $(let $result: bool = $live;)*
            $(let $wait = $timeout;)?
            $($crate::__select!(@borrow $slot $op $result);)*
            $(let mut $case = $crate::__select!(@open $slot $op);)*
            let cases: &mut [&mut dyn $crate::Case] = &mut [$(&mut $case),*];
            let _ = $select.$method(cases $(, $wait)?);
            ($($crate::__select!(@close $case $slot $op),)*)
        };
        $(if let ::core::option::Option::Some(result) = $result {
            let $pat = result;
            $body
        } else)* {
            $otherwise
        }
    }};

    (@borrow $slot:ident (recv $($rx:tt)+) $live:expr) => {
        $crate::__select!(@sort $slot Receiver ($($rx)+,) $live; $($rx)+,);
    };
    (@borrow $slot:ident (send $($operands:tt)+) $live:expr) => {
        $crate::__select!(@sort $slot Sender ($($operands)+) $live; $($operands)+);
    };

    // An operand that ends in a call with arguments may borrow from a temporary among them, as
    // `rx.unwrap_or(&never())` does. To keep every temporary would hold a `MutexGuard` for the whole of
    // the wait, so that operand's end is cloned instead. Any other is borrowed.
    (@sort $slot:ident $end:ident (* $($rest:tt)*) $live:expr; $($unread:tt)*) => {
        $crate::__select!(@lend $slot (* $($rest)*) $live);
    };
    (@sort $slot:ident $end:ident (& $($rest:tt)*) $live:expr; $($unread:tt)*) => {
        $crate::__select!(@lend $slot (& $($rest)*) $live);
    };
    (@sort $slot:ident $end:ident $operands:tt $live:expr; $call:ident ($($arguments:tt)+), $($rest:tt)*) => {
        $crate::__select!(@clone $slot $end $operands $live);
    };
    (@sort $slot:ident $end:ident $operands:tt $live:expr; $last:tt, $($rest:tt)*) => {
        $crate::__select!(@lend $slot $operands $live);
    };
    (@sort $slot:ident $end:ident $operands:tt $live:expr; $next:tt $($rest:tt)+) => {
        $crate::__select!(@sort $slot $end $operands $live; $($rest)+);
    };

    // `Some { 0: … }`, unlike `Some(…)`, keeps a temporary such as `&mut Some(1)` alive.
    (@lend $slot:ident ($end:expr, $($item:expr)?) $live:expr) => {
        #[allow(clippy::init_numbered_fields, unused_mut)]
        let mut $slot: ::core::option::Option<(_, $($crate::__select!(@slot_type $item))?)> = if $live {
            ::core::option::Option::Some { 0: (&$end, $($item)?) }
        } else {
            ::core::option::Option::None
        };
    };
    (@slot_type $item:expr) => { &mut ::core::option::Option<_> };
    // The call's value is kept too, since to drop it may close the queue.
    (@clone $slot:ident $kind:ident ($end:expr, $($item:expr)?) $live:expr) => {
        let _kept;
        $crate::__select!(@lend $slot (
            match $end {
                value => {
                    let end = <$crate::$kind<_> as ::core::clone::Clone>::clone(&value);
                    _kept = value;
                    end
                }
            },
            $($item)?
        ) $live);
    };

    (@open $slot:ident (recv $($rx:tt)+)) => {
        $slot.map(|(rx,)| $crate::RecvCase::new(rx))
    };
    (@open $slot:ident (send $($operands:tt)+)) => {
        $slot.as_mut().and_then(|(tx, slot)| slot.take().map(|item| $crate::SendCase::new(*tx, item)))
    };

    // The cases stay where they are, since a debug build takes stack for each move of their items.
    (@close $case:ident $slot:ident (recv $($rx:tt)+)) => {
        $case.as_mut().and_then(|case| case.take())
    };
    (@close $case:ident $slot:ident (send $($operands:tt)+)) => {
        $case.as_mut().zip($slot).and_then(|(case, (_, slot))| $crate::raw::close_case(case, slot))
    };
}
