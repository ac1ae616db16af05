import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments of Detectron2's `default_argument_parser`, whose import would take seconds."""
    parser.add_argument(
        "--config-file", required=True, metavar="FILE", help="a path, or a bundled config's name"
    )
    parser.add_argument("--resume", action="store_true", help="go on from OUTPUT_DIR's last checkpoint")
    parser.add_argument(
        "--eval-only", action="store_true", help="score MODEL.WEIGHTS or OUTPUT_DIR's best model"
    )
    parser.add_argument(
        "--num-gpus", type=int, default=1, help="processes on each machine, also without GPUs"
    )
    parser.add_argument("--num-machines", type=int, default=1)
    parser.add_argument("--machine-rank", type=int, default=0)
    parser.add_argument(
        "--dist-url", default="auto", help="tcp://HOST:PORT of machine 0, for several machines"
    )
    parser.add_argument("opts", nargs=argparse.REMAINDER, metavar="KEY VALUE", help="changes to the config")


def run(args: argparse.Namespace) -> int:
    from ..engine.main import main

    main(args)
    return 0
