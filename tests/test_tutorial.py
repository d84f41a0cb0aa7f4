import re
import shutil
import subprocess
import sys

from support.needs import REPOSITORY, SAMPLES


def test_the_tutorial_can_be_followed_word_for_word(tmp_path):
    for folder in ("models", "textures"):
        shutil.copytree(SAMPLES / folder, tmp_path / "art" / folder)
    text = (REPOSITORY / "docs" / "tutorial.md").read_text("utf-8")
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M):
        if language == "toml":
            with open(tmp_path / "art" / "assetkiln.toml", "a") as file:
                file.write(block)
            continue
        words, _, code = block.partition("# exits with")
        command = [sys.executable, "-m", "assetkiln_tasks", *words.split()[1:]]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == int(code or 0), block + done.stderr
    assert (tmp_path / "cooked" / "report" / "index.html").exists()
