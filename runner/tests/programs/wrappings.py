"""Usage: wrappings.py OUT FOLDER. Fills FOLDER with each form in which the run in OUT may reach a user."""

import os
import subprocess
import sys
import unicodedata
import zipfile
import zlib
from pathlib import Path

out, folder = (Path(argument).resolve() for argument in sys.argv[1:])
folder.mkdir()
os.chdir(folder)
with zipfile.ZipFile(out / "bundle.zip") as bundle:
    members = {name: bundle.read(name) for name in bundle.namelist()}

BY_TOOLS = """
zip -qj - "$OUT"/{bundle.zip,report.html,junit.xml,summary.md} | cat > github.zip
cp github.zip 'Артефакт 成果物 (1).zip'
cp "$OUT/report.html" .
gzip < "$OUT/bundle.zip" > bundle.zip.gz
unzip -q "$OUT/bundle.zip" -d unpacked
cd "$OUT/.."
name=$(basename "$OUT")
zip -qr "$FOLDER/gitlab.zip" "$name"
zip -qr -fz "$FOLDER/zip64.zip" "$name"/{tests,tracevet-plan.json}
for tar in tar tar.gz tar.zst tar.xz; do tar caf "$FOLDER/run.$tar" "$name"/{tests,tracevet-plan.json}; done
cd "$FOLDER"
zip -q tar-in.zip run.tar.gz
"""
variables = {**os.environ, "OUT": str(out), "FOLDER": str(folder)}
subprocess.run(["bash", "-euo", "pipefail", "-c", BY_TOOLS], env=variables, check=True)

with zipfile.ZipFile("windows.zip", "w") as windows, zipfile.ZipFile("macos.zip", "w", zipfile.ZIP_DEFLATED) as macos:
    for name, content in reversed(members.items()):
        windows.writestr("bundle\\" + name.replace("/", "\\").encode("ascii", "replace").decode(), content)
        macos.writestr("bundle/" + unicodedata.normalize("NFD", name), content)
        macos.writestr("__MACOSX/bundle/" + name, "resource fork")
    macos.writestr("bundle/.DS_Store", "")

# The gap takes no space on disk.
with zipfile.ZipFile("past-4-gib.zip", "w", zipfile.ZIP_DEFLATED) as large:
    for name, content in members.items():
        large.writestr(name, content)
        large.start_dir = max(large.start_dir, 5 << 30)

# Files that no record lists are no part of the report.
with zipfile.ZipFile("many-members.zip", "w") as many:
    for name, content in ({f"tests/{number}": b"" for number in range(1 << 16)} | members).items():
        many.writestr(name, content)


def deflate64(text, spaces):
    """`text` as it is, then `spaces` more of its last byte by one match that is too long for plain deflate."""
    stored = zlib.compressobj(0, wbits=-15)
    # In the order written: the last block, with fixed codes; length code 285 and its 16 bits; distance 1; the end.
    bits = "1" + "10" + "11000101" + f"{spaces - 3:016b}"[::-1] + "00000" + "0000000"
    return stored.compress(text) + stored.flush(zlib.Z_FULL_FLUSH) + int(bits[::-1], 2).to_bytes(5, "little")


# Windows Explorer packs large files so, and Python cannot.
with zipfile.ZipFile("deflate64.zip", "w") as explorer:
    for name, content in members.items():
        if name != "tracevet-plan.json":
            explorer.writestr(name, content)
    plan, spaces = members["tracevet-plan.json"] + b" ", 60_000
    explorer.writestr("tracevet-plan.json", deflate64(plan, spaces))
    entry, unpacked = explorer.getinfo("tracevet-plan.json"), plan + b" " * spaces
    entry.compress_type, entry.file_size, entry.CRC = 9, len(unpacked), zlib.crc32(unpacked)
    explorer.fp.seek(entry.header_offset)
    explorer.fp.write(entry.FileHeader())
