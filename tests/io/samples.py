"""Small files of each kind of document, made from a list of paragraphs."""

import html
import io
import textwrap
from email.message import EmailMessage

import docx

ARTICLE = [
    "Brightlane buys a shipyard",
    "Mira Holt, who founded Brightlane in the old harbour district of Oslo, said that the "
    "well-known firm would buy Northern Yards & Sons before the winter comes.",
    "The yard was built by the grandfather of its present owner, who is Olav Berg of "
    "Tromso, and it has not made a profit since the fishing fleet moved south in the spring.",
]
PUBTATOR = (
    "7|t|Zinc é\n7|a|It eases colds.\n7\t0\t4\tZinc\tChemical\tD015032\n"
    "7\t16\t21\tcolds\tDisease\t-\n7\t1\t3\tother\tDisease\tD1\n7\tCID\tD015032\tD1\n\n8|t|Rain\n"
)
BIOC = """<collection><document><id>7</id>
<passage><offset>0</offset><text>Zinc é</text><annotation><infon key="type">Chemical</infon>
<infon key="identifier">D015032</infon><location offset="0" length="4"/><text>Zinc</text>
</annotation></passage><passage><offset>50</offset><text>It eases colds.</text><annotation>
<infon key="type">Disease</infon><location offset="59" length="5"/><text>colds</text></annotation>
</passage></document></collection>"""


def pdf(pages, trailer=""):
    """Each page is a list of (height above its foot, font size, line)."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>>>"
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for lines in pages:
        drawn = "\n".join(f"BT /F {size} Tf 72 {y} Td ({line}) Tj ET" for y, size, line in lines)
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream",
        ]
    text, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{one}\nendobj\n"
    end = (
        f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF"
    )
    return (text + index + end).encode()


def as_pdf(paragraphs, lines_a_page=5):
    lines = [(14, paragraphs[0])]
    for paragraph in paragraphs[1:]:
        lines += [(10, line) for line in (*textwrap.wrap(paragraph, 60), "")]
    pages = []
    for first in range(0, len(lines), lines_a_page):
        own = enumerate(lines[first : first + lines_a_page])
        body = [(700 - 14 * at, size, line) for at, (size, line) in own]
        pages.append([(760, 10, "Yearly report"), *body, (30, 10, f"page {len(pages) + 1}")])
    return pdf(pages)


def as_docx(paragraphs, change=lambda document: None):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    change(document)
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def as_html(paragraphs):
    title, *rest = map(html.escape, paragraphs)
    body = "".join(f"<p>{textwrap.fill(one, 30, break_on_hyphens=False)}<!-- x -->" for one in rest)
    return (
        "<!doctype html><meta charset=utf-8><title>Site</title><script>let a = 1</script>"
        f"<nav>Home</nav><article><h1>{title}</h1>{body}</article><ul><li><a href=b>More</a></ul>"
        "<div style='display: none'>Thanks</div><footer>Legal</footer>"
    ).encode()


def as_markdown(paragraphs):
    wrapped = (textwrap.fill(one, 40, break_on_hyphens=False) for one in paragraphs[1:])
    text = f"---\ntitle: Site\n---\n# {paragraphs[0]}\n\n" + "\n\n".join(wrapped)
    return text.replace("Mira", "**Mira**").replace("Oslo", "[Oslo](oslo.md)").encode()


def as_mail(paragraphs, attachments=()):
    message = EmailMessage()
    message["Subject"] = paragraphs[0]
    message.set_content("\n\n".join(textwrap.fill(one, 60) for one in paragraphs[1:]))
    for name, data in attachments:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return bytes(message)
