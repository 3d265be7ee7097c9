"""Whether a variable still has its value at the end of some Rust source."""

import pytest

from invivo.formats.rust_moves import Ownership, ownership

KEPT, UNSURE, MOVED, GONE = Ownership


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("let mut g = m.lock().await; *g += 1; g.push(g.len); show(&g, &mut g);", [KEPT]),
        ('let g = f(); println!("{} g", g); other.g; // drop(g)\n', [KEPT]),
        ("let g = f(); drop(g);", [GONE]),
        ("let g = f(); loop { drop(g);", [GONE]),
        ("let g = f(); if done { drop(g); }", [MOVED]),
        ("let mut g = f(); drop(g); g = f();", [MOVED]),
        ("let g = f(); send(Job { g });", [MOVED]),
        ("let g = f(); spawn(run(1, g));", [GONE]),
        ("let g = f(); match x { A => drop(g), B => {", [MOVED]),
        ("let g = f(); let h = g;", [MOVED]),
        ("let g = f(); g.forget();", [MOVED]),
        ("let g = f(); spawn(async move { g.send(1) });", [MOVED]),
        ("let g = f(); spawn(move || g.send(1));", [MOVED]),
        ("let g = f(); for x in y { let g = g.clone(); spawn(async move { g.send(x) }); }", [KEPT]),
        ("spawn(async move { g.send(1).await;", [KEPT]),
        ("let g = f(); drop(g); let g = f();", [GONE, KEPT]),
        ("let g = g.clone();", [KEPT, KEPT]),
        ("if let Ok(g) = f() { drop(g); } let g = f();", [KEPT]),
        ("match f() { Some(g) => {", [KEPT]),
        ("async fn f(g: Guard) { work().await", [KEPT]),
        ("let other = f();", [UNSURE]),
        ("", [UNSURE]),
        ("}) g", [MOVED]),
    ],
)
def test_a_whole_variable(code, expected):
    assert ownership(code, "g", None) == expected


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("count(job.size)", KEPT),
        ("job.reply.is_closed()", KEPT),
        ("job.clone()", KEPT),
        ("job.finish()", UNSURE),
        ("answer(job.reply)", MOVED),
        ("job.reply.unwrap()", MOVED),
        ("queue(job)", GONE),
    ],
)
def test_a_field(use, expected):
    assert ownership(f"let job = next(); {use};", "job", "reply") == [expected]
