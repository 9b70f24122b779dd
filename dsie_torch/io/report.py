"""HTML reports: one file each, with no outside requests. Templates extend `base.html`."""

from functools import cache
from typing import Any

import jinja2

from dsie_torch.io.files import StrPath, atomic


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dsie_torch.io"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["thousands"] = "{:,}".format
    environment.filters["percent"] = lambda share: "n/a" if share is None else f"{share:.0%}"
    return environment


def write_report(path: StrPath, template: str, **values: Any) -> None:
    """Render `io/templates/<template>`. Values are escaped; give data to scripts by `|tojson`."""
    page = _environment().get_template(template).render(values)
    with atomic(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
