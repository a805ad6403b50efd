"""What child processes need in order to end with the program that started them."""

import os
import threading
import time


def exit_with_parent(parent: int) -> None:
    """End this process when its parent is killed, which cannot tell its children then."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
