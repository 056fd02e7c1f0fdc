import asyncio
import os

import pytest

from oddsmith.errors import InvalidError
from oddsmith.store.folder import FolderStore
from oddsmith.workers.messages import Evaluate, Submission
from oddsmith.workers.pool import Budget, Lane, Pool


def test_a_task_waits_only_for_its_own_lane(tmp_path):
    endless, brief = tmp_path / "endless", tmp_path / "brief"
    os.mkfifo(endless)  # Reading it waits for a writer, and none comes.
    brief.write_text("{}")

    async def scenario():
        pool = Pool(FolderStore(tmp_path), Budget(1 << 30, 60))

        def run(lane, path):
            return asyncio.create_task(
                pool.run(lane, Evaluate(Submission(path, True, None, (), 1000, 1000)))
            )

        try:
            stuck, behind = run(Lane.LARGE_SCORING, endless), run(Lane.LARGE_SCORING, brief)
            with pytest.raises(InvalidError):
                await run(Lane.SMALL_SCORING, brief)
            assert not behind.done()
            stuck.cancel()
            with pytest.raises(InvalidError):
                await behind
        finally:
            await pool.close()

    asyncio.run(asyncio.wait_for(scenario(), 60))
