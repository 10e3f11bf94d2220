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

    // A variable, a field or an element is borrowed. Any other operand may borrow from a temporary, as
    // `rx.unwrap_or(&never())` does, so it is cloned. To keep the temporaries instead would hold a
    // `MutexGuard` among them for the whole of the wait.
    (@borrow $slot:ident (recv $(&)? $name:ident $(. $field:tt)* $([$index:expr])?) $live:expr) => {
        #[allow(clippy::init_numbered_fields)]
        let $slot = if $live {
            ::core::option::Option::Some { 0: &$name $(. $field)* $([$index])? }
        } else {
            ::core::option::Option::None
        };
    };
    (@borrow $slot:ident (recv $rx:expr) $live:expr) => {
        let rx = if $live {
            ::core::option::Option::Some($crate::__select!(@clone Receiver $rx))
        } else {
            ::core::option::Option::None
        };
        let $slot = rx.as_ref();
    };
    (@borrow $slot:ident (send $(&)? $name:ident $(. $field:tt)* $([$index:expr])?, $item:expr) $live:expr) => {
        $crate::__select!(@pair $slot (&$name $(. $field)* $([$index])?) $item, $live);
    };
    (@borrow $slot:ident (send $tx:expr, $item:expr) $live:expr) => {
        $crate::__select!(@pair $slot (&$crate::__select!(@clone Sender $tx)) $item, $live);
    };
    // The `match` lets the operand's type be found before it is coerced.
    (@clone $end:ident $operand:expr) => {
        match &$operand { end => <$crate::$end<_> as ::core::clone::Clone>::clone(end) }
    };
    // `Some { 0: … }`, unlike `Some(…)`, keeps a temporary such as `&mut Some(1)` alive.
    (@pair $slot:ident ($tx:expr) $item:expr, $live:expr) => {
        #[allow(clippy::init_numbered_fields)]
        let mut $slot: ::core::option::Option<(_, &mut ::core::option::Option<_>)> =
            if $live { ::core::option::Option::Some { 0: ($tx, $item) } } else { ::core::option::Option::None };
    };

    (@open $slot:ident (recv $($rx:tt)+)) => {
        $slot.map(|rx| $crate::RecvCase::new(rx))
    };
    (@open $slot:ident (send $($operands:tt)+)) => {
        $slot.as_mut().and_then(|(tx, slot)| slot.take().map(|item| $crate::SendCase::new(*tx, item)))
    };

    (@close $case:ident $slot:ident (recv $($rx:tt)+)) => {
        $case.and_then(|mut case| case.take())
    };
    (@close $case:ident $slot:ident (send $($operands:tt)+)) => {
        $case.zip($slot).and_then(|(mut case, (_, slot))| {
            let result = case.take();
            *slot = case.into_inner();
            result
        })
    };
}
