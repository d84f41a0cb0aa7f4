"""Running a compute module on lavapipe as it is. wgpu would translate it first, or refuse it."""

from functools import cache

import numpy as np

from support import needs

WORDS = 256  # in each buffer


@cache
def _device():
    try:
        import vulkan as vk

        application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
        physical = next(
            each
            for each in vk.vkEnumeratePhysicalDevices(instance)
            if vk.vkGetPhysicalDeviceProperties(each).deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU
        )
    except Exception:
        needs.missing("needs lavapipe, from Debian's `mesa-vulkan-drivers`")
    queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1])
    return vk, vk.vkCreateDevice(physical, vk.VkDeviceCreateInfo(pQueueCreateInfos=[queue]), None)


@cache
def _buffer(binding):
    """Lavapipe has one type of memory, which the host sees."""
    vk, device = _device()
    usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    buffer = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=4 * WORDS, usage=usage), None)
    memory = vk.vkAllocateMemory(device, vk.VkMemoryAllocateInfo(allocationSize=4 * WORDS), None)
    vk.vkBindBufferMemory(device, buffer, memory, 0)
    return buffer, np.frombuffer(vk.vkMapMemory(device, memory, 0, 4 * WORDS, 0), np.float32)


@cache
def _bindings():
    """b0, t0, t1, u0 and u1."""
    vk, device = _device()
    uniform, storage = vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
    kinds = {0: uniform, 100: storage, 101: storage, 500: storage, 501: storage}
    stage = vk.VK_SHADER_STAGE_COMPUTE_BIT
    slots = [vk.VkDescriptorSetLayoutBinding(at, kind, 1, stage) for at, kind in kinds.items()]
    info = vk.VkDescriptorSetLayoutCreateInfo(pBindings=slots)
    layouts = [vk.vkCreateDescriptorSetLayout(device, info, None)]
    sizes = [vk.VkDescriptorPoolSize(kind, len(kinds)) for kind in (uniform, storage)]
    info = vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes)
    pool = vk.vkCreateDescriptorPool(device, info, None)
    info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
    sets = vk.vkAllocateDescriptorSets(device, info)
    for at, kind in kinds.items():
        whole = [vk.VkDescriptorBufferInfo(_buffer(at)[0], 0, 4 * WORDS)]
        write = vk.VkWriteDescriptorSet(
            dstSet=sets[0], dstBinding=at, descriptorCount=1, descriptorType=kind, pBufferInfo=whole
        )
        vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)
    info = vk.VkPipelineLayoutCreateInfo(pSetLayouts=layouts)
    return sets, vk.vkCreatePipelineLayout(device, info, None)


def dispatch(code):
    """The floats of u0 and the integers of u1, which start as zeros, after one group of `main`.

    Word k of b0, t0 and t1 is the float k.
    """
    vk, device = _device()
    sets, layout = _bindings()
    for binding in (0, 100, 101, 500, 501):
        _buffer(binding)[1][:] = np.arange(WORDS) * (binding < 500)
    info = vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
    module = vk.vkCreateShaderModule(device, info, None)
    stage = vk.VkPipelineShaderStageCreateInfo(
        stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=module, pName="main"
    )
    info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
    pipeline = vk.vkCreateComputePipelines(device, None, 1, [info], None)[0]
    pool = vk.vkCreateCommandPool(device, vk.VkCommandPoolCreateInfo(), None)
    info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
    commands = vk.vkAllocateCommandBuffers(device, info)
    point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
    vk.vkBeginCommandBuffer(commands[0], vk.VkCommandBufferBeginInfo())
    vk.vkCmdBindPipeline(commands[0], point, pipeline)
    vk.vkCmdBindDescriptorSets(commands[0], point, layout, 0, 1, sets, 0, None)
    vk.vkCmdDispatch(commands[0], 1, 1, 1)
    vk.vkEndCommandBuffer(commands[0])
    queue = vk.vkGetDeviceQueue(device, 0, 0)
    vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=commands)], None)
    vk.vkQueueWaitIdle(queue)
    vk.vkDestroyCommandPool(device, pool, None)
    vk.vkDestroyPipeline(device, pipeline, None)
    vk.vkDestroyShaderModule(device, module, None)
    return _buffer(500)[1].copy(), _buffer(501)[1].view(np.int32).copy()
