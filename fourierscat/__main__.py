from fourierscat.cli.main import run

run()
