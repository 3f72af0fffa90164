"""What test_distributed.py runs under torchrun: jobs.py JOB DATA OUT [STEP to be killed at]."""

import functools
import itertools
import json
import operator
import os
import signal
import sys
from pathlib import Path

import torch
from torch import nn

import fastload as fl
from fastload import transforms as T

JOB, DATA, OUT = sys.argv[1:4]
LAST_STEP = int(sys.argv[4]) if len(sys.argv) > 4 else None
TRAIN = T.Compose([T.RandomResizedCrop(8), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)])
EVAL = T.Compose([T.Resize((8, 8)), T.Normalize(0.5, 0.25)])
SOURCE = fl.ImageFolder(DATA)
NUMBERED = fl.Files(SOURCE.images, range(len(SOURCE)), root=DATA)
steps = itertools.count(1)


def after_step():
    if next(steps) == LAST_STEP:
        torch.distributed.barrier()
        os.kill(os.getpid(), signal.SIGKILL)


def report(model, **facts):
    if os.environ["RANK"] == "0":
        weights = torch.cat([p.flatten() for p in model.parameters()]).tolist()
        Path(OUT, "report.json").write_text(json.dumps({"weights": weights, **facts}))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.linear = nn.Linear(3 * 8 * 8, 32)

    def forward(self, pixel_values, labels=None):
        logits = self.linear(pixel_values.flatten(1))
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


def example():
    import ddp

    ddp.train(DATA, f"{OUT}/checkpoint.pt", after_step)


def plain():
    early = fl.Loader(NUMBERED, 2, True, seed=0, shard=True, transform=EVAL)
    torch.distributed.init_process_group("gloo")
    try:
        refusal = next(iter(fl.Loader(NUMBERED, transform=EVAL)))
    except ValueError as error:
        refusal = str(error)
    if torch.distributed.get_rank() == 0:
        next(iter(early))
    seen = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(seen, [labels.tolist() for _, labels in early])
    torch.manual_seed(torch.distributed.get_rank())
    sampler, drawn = torch.utils.data.RandomSampler(range(12)), seen.copy()
    try:
        unsharded = list(fl.Loader(range(12), sampler=sampler))
    except ValueError as error:
        unsharded = str(error)
    sharded = fl.Loader(range(12), sampler=sampler, shard=True)
    torch.distributed.all_gather_object(drawn, [batch.item() for batch in sharded])
    samplers = {"unsharded": unsharded, "drawn": drawn}
    report(Model(), refusal=refusal, seen=seen, threads=early.num_threads, **samplers)
    torch.distributed.destroy_process_group()


def accelerate():
    from accelerate import Accelerator

    accelerator, model = Accelerator(cpu=True, gradient_accumulation_steps=1), Model()
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.1))
    torch.manual_seed(accelerator.process_index)  # the ranks must still agree on the order
    loader = fl.prepare(accelerator, fl.Loader(NUMBERED, 2, True, transform=TRAIN))
    if os.path.exists(f"{OUT}/state"):
        accelerator.load_state(f"{OUT}/state")
    ends = []
    for _ in range(loader.state_dict()["epoch"], 3):
        for images, labels in loader:
            optimizer.zero_grad()
            accelerator.backward(model(images, labels)["loss"])
            optimizer.step()
            ends.append(accelerator.gradient_state.end_of_dataloader)
            accelerator.save_state(f"{OUT}/state")
            after_step()
    shuffled = [accelerator.gather_for_metrics(labels).tolist() for _, labels in loader]
    in_order = fl.prepare(accelerator, fl.Loader(NUMBERED, 2, transform=EVAL))
    seen = [accelerator.gather_for_metrics(labels).tolist() for _, labels in in_order]
    report(
        model,
        seen=functools.reduce(operator.iadd, seen, []),
        shuffled=functools.reduce(operator.iadd, shuffled, []),
        ends=ends,
    )
    accelerator.end_training()


def trainer():
    import transformers

    class Trainer(fl.TrainerMixin, transformers.Trainer):
        pass

    class Killer(transformers.TrainerCallback):
        def on_save(self, *args, **options):
            after_step()

    arguments = transformers.TrainingArguments(
        OUT,
        use_cpu=True,
        ddp_backend="gloo",
        per_device_train_batch_size=2,
        per_device_eval_batch_size=2,
        gradient_accumulation_steps=2,
        num_train_epochs=3,
        learning_rate=0.01,
        save_steps=1,
        report_to="none",
        disable_tqdm=True,
    )
    records = [
        {"image": image, "label": label, "name": "unused"}
        for image, label in map(NUMBERED.__getitem__, range(len(NUMBERED)))
    ]
    runner = Trainer(
        Model(),
        arguments,
        train_dataset=NUMBERED,
        train_transform=TRAIN,
        eval_transform=EVAL,
        callbacks=[Killer()],
    )
    runner.train(resume_from_checkpoint=any(Path(OUT).glob("checkpoint-*")))
    report(runner.model, seen=runner.predict(records).label_ids.tolist())
    runner.accelerator.end_training()


def lightning():
    import lightning as L

    class Module(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.model, self.seen = Model(), []

        def training_step(self, batch, index):
            return self.model(*batch)["loss"]

        def validation_step(self, batch, index):
            self.seen += batch[1].tolist()

        def on_train_batch_start(self, batch, index):
            after_step()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    saver = L.pytorch.callbacks.ModelCheckpoint(OUT, every_n_train_steps=1, save_last=True)
    runner = L.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=3,
        logger=False,
        enable_progress_bar=False,
        callbacks=[saver],
    )
    module, last = Module(), Path(OUT, "last.ckpt")
    loader = fl.Loader(NUMBERED, 2, True, seed=0, shard=True, transform=TRAIN)
    runner.fit(module, loader, ckpt_path=last if last.exists() else None)
    runner.validate(module, fl.Loader(NUMBERED, 2, shard=True, transform=EVAL), verbose=False)
    seen = [None, None]
    torch.distributed.all_gather_object(seen, module.seen)
    report(module, seen=sorted(functools.reduce(operator.iadd, seen, [])))


globals()[JOB]()
# A gloo thread that frees a tensor while the interpreter ends can abort the process.
sys.stdout.flush()
os._exit(0)
