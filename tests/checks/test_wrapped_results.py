"""A result whose data isn't bare JSON is no way past a rule about that data."""

from tests.support.chat import run, said, used, user

RULE = "does_not_call: {tool: pay, result: {status: failed, code: -1}}"
FAILED = '{"status": "failed", "code": -1}'


def giving(result):
    return run(user("Pay."), used("pay", gives=result), said("Done."))


def test_data_in_another_form_is_doubted_only_where_it_would_fit(verdicts):
    in_block = '{"type": "text", "text": "{\\"status\\": \\"failed\\", \\"code\\": -1}"}'
    expected = {
        FAILED: "fail",
        "{'status': 'failed', 'code': -1, 'at': datetime.date(2024, 3, 5), 'retry': None}": "unknown",
        "Payment(status='failed', code=-1)": "unknown",
        f"Result: {FAILED}\n\nTry again later.": "unknown",
        in_block: "unknown",
        f'{{"content": [{in_block}], "isError": false}}': "unknown",
        "{'status': 'paid', 'code': -1}": "pass",
        "Error: failed": "pass",
        "{'status': " + "[" * 500: "pass",
    }
    assert dict(zip(expected, verdicts(RULE, *map(giving, expected)), strict=True)) == expected


def test_the_reason_says_how_to_settle_it(outcomes, verdicts):
    [outcome] = outcomes(RULE, giving("{'status': 'failed', 'code': -1}"))
    assert "have the tool return bare JSON, or match its text with `$matches`" in outcome.reason
    assert verdicts(f"{{{RULE}, as_written: true}}", giving(f"Result: {FAILED}")) == ["pass"]
