import asyncio

from oddsmith.jobs.queue import Jobs
from oddsmith.settings import Settings
from oddsmith.store.catalog import Catalog
from oddsmith.store.folder import FolderStore
from oddsmith.store.jobs import Job
from oddsmith.workers.pool import Budget, Pool
from tests.api.samples import FILE


def test_listeners_hear_how_each_training_ends(tmp_path):
    heard = []

    async def submit(jobs, text):
        async with jobs.place() as claim:
            (tmp_path / "upload").write_text(text)
            job = Job(id=claim.id, data_sha256="", is_json=False, charset=None, options={})
            await jobs.submit(claim, job, tmp_path / "upload")
        assert jobs.depth() == 1
        return job.id

    async def scenario():
        store = FolderStore(tmp_path)
        pool = Pool(store, Budget(1 << 30, 60))
        jobs = Jobs(Settings(), store, Catalog(store), pool, tmp_path)
        jobs.on_finished.append(lambda outcome, seconds: heard.append((outcome, seconds > 0)))
        try:
            unwanted = await submit(jobs, FILE)  # No worker has started up yet.
            await asyncio.sleep(0.05)
            store.delete(unwanted)
            await jobs.stop(unwanted)
            for text in (FILE, "1 2\n1 3\n"):
                await asyncio.gather(jobs.result(await submit(jobs, text)), return_exceptions=True)
            assert jobs.depth() == 0
        finally:
            await jobs.close()
            await pool.close()

    asyncio.run(asyncio.wait_for(scenario(), 60))
    assert heard[-2:] == [("ready", True), ("failed", True)]
    assert heard[:-2] == [("cancelled", False)]
