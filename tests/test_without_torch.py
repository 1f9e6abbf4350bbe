import subprocess
import sys

HIDE = "import sys; sys.modules['torch'] = None; "


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_import_gives_the_install_command():
    code = "\ntry: import fewlabels.torch\nexcept ImportError as error: print(error)"
    assert 'pip install ".[torch]"' in run(HIDE + code).stdout


def test_the_command_gives_it_in_one_line():
    code = "sys.argv[1:] = ['reproduce', 'derma']; from fewlabels.cli.app import main; main()"
    result = run(HIDE + code)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert 'pip install ".[torch]"' in line
