"""Completion candidates from gsig, and Tab completion in bash, zsh and fish."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
import pywt
from conftest import ROOT

SCRIPTS = ROOT / "packaging" / "completions"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
TIMEOUT_SECONDS = 60

# Each shell loads the script, and binds Ctrl-T to print the command line between tags.
SHELLS = {
    "bash": (
        "bash --norc -i",
        f"source {BASH_COMPLETION}; source {SCRIPTS}/gsig.bash\n"
        """show() { printf '<%s>%s</%s>' line "$READLINE_LINE" line; }\n"""
        """bind -x '"\\C-t": show'\n""",
    ),
    "zsh": (
        "zsh -f -i",
        f"mkdir ~/f; cp {SCRIPTS}/gsig.zsh ~/f/_gsig; fpath+=~/f; autoload compinit; compinit -uD\n"
        """show() { printf '<%s>%s</%s>' line "$BUFFER" line }\n"""
        "zle -N show; bindkey -e; bindkey '^T' show\n",
    ),
    "fish": (
        "fish --no-config -i",
        f"source {SCRIPTS}/gsig.fish\n"
        """bind \\t complete; bind \\ct 'printf "<%s>%s</%s>" line (commandline) line'\n""",
    ),
}


def get_suggestions(gsig, line):
    words = "".join(word + "\0" for word in line.split(" "))
    lines = gsig("help", "--complete", stdin=words.encode()).stdout.decode().splitlines()
    return {line.split("\t")[0] for line in lines[1:]}


def test_suggested_commands_and_options_match_help(gsig):
    overview = gsig("help").stdout.decode().split("Commands:\n")[1].split("\n\n")[0]
    commands = set(re.findall(r"^  (\w+)", overview, re.MULTILINE))
    assert get_suggestions(gsig, "") == commands
    assert get_suggestions(gsig, "help ") == commands | {"options"}
    assert get_suggestions(gsig, "cwt x then ") == commands - {"info", "devices", "help"}
    for command in commands:
        page = gsig("help", command, "--man").stdout.decode().replace("\\-", "-")
        rows = re.findall(r"^\.B (?:(-\w), )?(--[\w-]+)", page, re.MULTILINE)
        assert get_suggestions(gsig, f"{command} -") == {
            flag for row in rows for flag in row if flag
        }


@pytest.mark.parametrize(
    ("line", "equivalent_line"),
    [
        ("cwt x then icwt -", "icwt -"),
        ("cwt x --title then -", "cwt -"),
        ("cwt x -qo then -", "cwt -"),
        ("cwt x --title=a then dwt -", "dwt -"),
        ("--fs 8 cwt -", "cwt -"),
        ("cwt x --wavlet then dwt --wavelet=", "dwt --wavelet "),
        ("conv x -qkg", "conv --kernel "),
        ("conv x -k box:3 ", "cwt x "),
    ],
)
def test_completion_context_matches_argument_parser(gsig, line, equivalent_line):
    assert get_suggestions(gsig, line) == get_suggestions(gsig, equivalent_line) != set()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cwt --wavelet ", {"morse", "amor", "bump", "mexh"}),
        ("dwt --wavelet ", {"cdf53", "cdf97", "starlet", *pywt.wavelist(kind="discrete")}),
        ("cwt --device ", {"auto", "cpu", "cuda"}),
        ("cwt --fs ", set()),
        ("cwt -o ", {":files"}),
        ("cwt -- -", {":files"}),
        ("xcorr a ", {"then", "self", "next", "first", "pairs", ":files"}),
        ("cwt x then icwt ", {"then"}),
        ("info ", {":files"}),
        ("devices ", set()),
    ],
)
def test_option_values_are_suggested(gsig, line, expected):
    assert get_suggestions(gsig, line) == expected


def test_read_only_formats_are_not_suggested_for_output(gsig):
    assert get_suggestions(gsig, "cwt --from ") - get_suggestions(gsig, "cwt --to ") >= {
        "jpeg",
        "mp3",
    }
    assert {"png", "npz", "wav"} <= get_suggestions(gsig, "cwt --to ")


class Terminal:
    def __init__(self, fd):
        self.fd = fd

    def send_and_expect(self, keys, pattern):
        os.write(self.fd, keys.encode())
        received = b""
        while not (match := re.search(pattern, received)):
            assert select.select([self.fd], [], [], TIMEOUT_SECONDS)[0], received
            received += os.read(self.fd, 4096)
        return match

    def complete_line(self, line):
        """Appends X after Tab, to detect whether the shell added a trailing space."""
        return self.send_and_expect(f"\x15{line}\tX\x14", rb"<line>(.*)</line>")[1].decode()


@pytest.fixture(params=SHELLS)
def terminal(request, gsig, tmp_path, tmp_path_factory):
    shell = request.param
    if not shutil.which(shell) or (shell == "bash" and not BASH_COMPLETION.exists()):
        pytest.skip(f"{shell} or its completion is not installed: run `make setup test`")
    home = tmp_path_factory.mktemp("home")
    command, script = SHELLS[shell]
    (home / "script").write_text(script)
    (home / "gsig").symlink_to(gsig.path)
    (tmp_path / "frames").mkdir()
    for name in ("input.wav", "my take.wav", "frames/one.png"):
        (tmp_path / name).touch()
    master_fd, slave_fd = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", *command.split()],
        stdin=slave_fd,
        stdout=slave_fd,
        stderr=slave_fd,
        cwd=tmp_path,
        env={"HOME": home, "PATH": f"{home}:{os.environ['PATH']}", "TERM": "vt100"},
    ) as process:
        try:
            terminal = Terminal(master_fd)
            terminal.send_and_expect(
                "source ~/script; printf 'is %s' ready\n", rb"(?s)is ready.*[#$%>] "
            )
            yield terminal
        finally:
            process.kill()
            os.close(master_fd)
            os.close(slave_fd)


def test_tab_completes_in_shell(terminal):
    for typed, completion in [
        ("thr", "eshold "),
        ("cwt inp", "ut.wav "),
        ("cwt my", "\\ take.wav "),
        ("cwt my\\ t", "ake.wav "),
        ("cwt fra", "mes/"),
        ("cwt input.wav th", "en "),
        ("cwt input.wav --voi", "ces "),
        ("cwt input.wav then icwt --voi", ""),
        ("cwt input.wav then icwt --prec", "ision "),
        ("cwt --wavelet bu", "mp "),
        ("cwt --wavelet=bu", "mp "),
        ("cwt --wavelet inp", ""),
        ("cwt --clim=0:1 --to fl", "ac "),
        ("dwt --wavelet=dme", "y "),
        ("conv input.wav gau", "ss:"),
        ("conv -k box:3 --kernel=lowp", "ass:"),
        ("conv -kband", "pass:"),
        ("conv -k inp", "ut.wav "),
        ("cwt --output=fra", "mes/"),
        ("cwt --output=frames/", "one.png "),
    ]:
        assert terminal.complete_line(f"gsig {typed}") == f"gsig {typed}{completion}X"
